import { PerdureError } from '../kernel/errors.js';
import { misconfigured } from '../kernel/options.js';
import { didYouMean } from '../kernel/suggest.js';
import { type Definition, isDefinition } from '../workflow/definition.js';

/** The definitions that a runtime knows, by name: those that it was given, and all that they run as children. */
export class Registry {
  readonly all = new Map<string, Definition>();
  readonly #names = new Map<Definition | string, string>();

  constructor(definitions: readonly Definition[]) {
    for (const definition of definitions) this.#add(definition, []);
  }

  get(name: string): Definition {
    const definition = this.all.get(name);
    if (definition) return definition;
    const names = [...this.all.keys()].filter(isUsersName);
    const known = names.length > 0 ? ` There is: ${names.join(', ')}.` : ' None is registered.';
    throw new PerdureError(
      'not_found',
      `There is no agent or workflow named "${name}".${didYouMean(String(name), names) || known}`,
    );
  }

  nameOf(given: Definition | string): string {
    const name = this.#names.get(given) ?? (typeof given === 'object' ? given?.name : given);
    this.get(name);
    return name;
  }

  /** `ancestors` are the names of those that it is a member of, nearest first. */
  #add(definition: Definition, ancestors: readonly string[]): void {
    if (!isDefinition(definition))
      throw misconfigured('createRuntime', 'each of "agents" must be made by agent({ … }) or workflow({ … }).');
    // One that is named like an ancestor goes under its parent's name, which does not depend on the order of "agents".
    const name = ancestors.includes(definition.name) ? `${ancestors[0]}.${definition.name}` : definition.name;
    const known = this.all.get(name);
    if (known === definition) return;
    // A session records only the name, so two of one name could not be told apart after a restart.
    if (known)
      throw misconfigured(
        'createRuntime',
        `two different agents or workflows are named "${definition.name}". Rename one.`,
      );
    this.all.set(name, definition);
    this.#names.set(definition, name);
    for (const member of definition.members ?? []) this.#add(member, [name, ...ancestors]);
  }
}

/** Users' names hold no dot. Those with one belong to the runtime, or to a part of another definition. */
export function isUsersName(name: string): boolean {
  return !name.includes('.');
}
