import { InvalidArgumentError, Option } from 'commander';

const UNIT_SECONDS: Record<string, number> = { s: 1, m: 60, h: 3600, d: 86_400, w: 604_800 };

export function sinceFlag(lead = ''): Option {
  return new Option('--since <time>', `${lead}a date, a time with its zone, or an age such as 90m or 7d`).argParser(
    moment,
  );
}

export function untilFlag(): Option {
  return new Option('--until <time>', 'likewise').argParser(moment);
}

export function age(text: string): { seconds: number } {
  const seconds = ageSeconds(text);
  if (seconds !== undefined) return { seconds };
  throw new InvalidArgumentError('It must be a number and a unit, as in 30d: s, m (minutes), h, d or w.');
}

/** A date, a time or an age, in milliseconds since 1970. */
export function moment(text: string): number {
  const seconds = ageSeconds(text);
  if (seconds !== undefined) return Math.max(0, Math.round(Date.now() - seconds * 1000));
  const [, day] = /^(\d{4}-\d\d-\d\d)(T[\d:.]+(Z|[+-]\d\d:\d\d))?$/.exec(text) ?? [];
  const ms = Date.parse(text);
  // Date reads 31 February as a day in March.
  if (day && !Number.isNaN(ms) && new Date(day).toISOString().startsWith(day)) return ms;
  throw new InvalidArgumentError('Write it as 2027-01-31, 2027-01-31T09:00Z, or an age such as 90m, 12h or 7d.');
}

// A bare number or "M" could be read two ways, and a wrong guess would prune too much.
function ageSeconds(text: string): number | undefined {
  const [, number, unit = ''] = /^(\d{1,9}(?:\.\d+)?) ?([a-z])$/.exec(text.trim()) ?? [];
  const seconds = UNIT_SECONDS[unit];
  return seconds && Number(number) * seconds;
}
