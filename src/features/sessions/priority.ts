/** A session's priority lies between this and its negative. It has a file of its own so that the command line loads no more. */
export const MAX_PRIORITY = 1000;
