/** Set by `npm run test:long` and `npm run chaos`, which run the slow proofs that `npm test` leaves out. */
export const LONG = import.meta.env.MODE === 'long';
