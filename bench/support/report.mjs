export function percentile(values, share) {
  return values.toSorted((a, b) => a - b)[Math.min(values.length - 1, Math.floor(values.length * share))];
}

/**
 * Measures each contender `runs` times, taking turns so that a slow spell of the machine falls on all, and prints the
 * medians. `measure` gives an object of figures, whose keys are the column heads. The first figure is also shown as a
 * multiple of the first contender's.
 */
export async function compare(title, contenders, runs, measure) {
  if (contenders.length === 0) return;
  console.log(`\n${title}`);
  const samples = contenders.map(() => []);
  for (let run = 0; run < runs; run++) {
    for (const [index, contender] of contenders.entries()) samples[index].push(await measure(contender));
  }
  const heads = Object.keys(samples[0][0]);
  const column = (index, head) => samples[index].map((figures) => figures[head]);
  const median = (index, head) => percentile(column(index, head), 0.5);
  const rows = contenders.map((contender, index) => [
    contender,
    ...heads.map((head) => shown(median(index, head))),
    `${shown(median(index, heads[0]) / median(0, heads[0]))}×`,
    `${shown(Math.min(...column(index, heads[0])))} to ${shown(Math.max(...column(index, heads[0])))}`,
  ]);
  printTable([['', ...heads, `${heads[0]} ÷ ${contenders[0]}'s`, 'range'], ...rows]);
}

function shown(figure) {
  return figure >= 100 ? Math.round(figure).toLocaleString('en') : String(Number(figure.toPrecision(3)));
}

function printTable(rows) {
  const widths = rows[0].map((_, column) => Math.max(...rows.map((row) => row[column].length)));
  for (const row of rows) {
    console.log(
      `  ${row.map((cell, column) => cell[column === 0 ? 'padEnd' : 'padStart'](widths[column])).join('   ')}`,
    );
  }
}
