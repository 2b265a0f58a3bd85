import { type Credentials, credentialHeaders } from '../../net/credentials.js';
import { onBehalf } from '../../net/on-behalf.js';
import type { Tool, Toolkit } from '../../tool/tool.js';
import { credentialsFor, type GivenCredentials } from '../user-credentials.js';

/** The names of the parameters that credentials fill in, and that the model is therefore not shown. */
export interface Supplied {
  headers: string[];
  query: string[];
}

export interface Lister {
  list: Toolkit['tools'];
  /** The tools as they are without a user's credentials. */
  usual: Tool[];
}

const MOST_VARIANTS = 8;

/**
 * Builds the tools at once, so that a mistake shows where the toolkit is defined. What a function fills in is known only
 * once it has been called, so the tools are built again for each set of names that it gives. They hold no values.
 */
export function toolsBySupplied(
  subject: string,
  given: GivenCredentials,
  build: (supplied: Supplied) => Tool[],
): Lister {
  const usual = build(suppliedBy(typeof given === 'function' ? {} : given));
  if (typeof given !== 'function') return { list: () => usual, usual };
  const variants = new Map<string, Tool[]>();
  const list: Lister['list'] = async (context) => {
    // If the function fails, the call that needs it says so. A turn that makes no call need not fail.
    const credentials = await credentialsFor(subject, given, onBehalf(context)).catch(() => undefined);
    // A call whose arguments leave out what was hidden must still pass, so the last variant stands in.
    if (!credentials) return [...variants.values()].at(-1) ?? usual;
    const supplied = suppliedBy(credentials);
    const key = JSON.stringify(supplied);
    const tools = variants.get(key) ?? build(supplied);
    if (variants.size >= MOST_VARIANTS && !variants.has(key)) variants.clear();
    variants.set(key, tools);
    return tools;
  };
  return { list, usual };
}

function suppliedBy(credentials: Credentials): Supplied {
  return {
    headers: Object.keys(credentialHeaders(credentials)).sort(),
    query: Object.keys(credentials.query ?? {}).sort(),
  };
}
