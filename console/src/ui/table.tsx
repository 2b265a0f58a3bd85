import type { ReactNode } from 'react';

export interface Column<Row> {
  head: string;
  cell(row: Row): ReactNode;
  /** `number` aligns right, and `minor` is left out on a phone. */
  className?: string;
}

export function Table<Row>(props: {
  rows: readonly Row[];
  columns: Column<Row>[];
  keyOf(row: Row): string;
}): ReactNode {
  const { rows, columns, keyOf } = props;
  return (
    <div className="card table">
      <table>
        <thead>
          <tr>
            {columns.map(({ head, className }) => (
              <th key={head} className={className} scope="col">
                {head}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr key={keyOf(row)}>
              {columns.map(({ head, cell, className }) => (
                <td key={head} className={className}>
                  {cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
