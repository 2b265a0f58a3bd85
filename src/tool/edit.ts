import { isRecord, type Json, sameJson } from '../kernel/json.js';
import { didYouMean } from '../kernel/suggest.js';

type Node = Record<string, unknown>;

/**
 * Names a key of a person's edit that the schema lacks. Most schemas drop such a key in silence, so a misspelt amount
 * would leave the old one to be paid. A key that the call already had is let be, unless its value was changed.
 */
export function strayKeyProblem(schema: object, edit: Json, original: Json): string | undefined {
  const look = (nodes: Node[], value: unknown, before: unknown, path: string): string | undefined => {
    if (sameJson(value, before) || typeof value !== 'object' || value === null) return undefined;
    const forms = formsOf(nodes, schema);
    for (const [name, inner] of Object.entries(value)) {
      const old = Object.hasOwn(Object(before), name) ? Object(before)[name] : undefined;
      const fields = forms.flatMap((form) => (Array.isArray(value) ? itemOf(form, Number(name)) : fieldOf(form, name)));
      const known = forms.flatMap(({ properties }) => Object.keys(isRecord(properties) ? properties : {}));
      if (!Array.isArray(value) && fields.length === 0 && known.length > 0 && !sameJson(inner, old))
        return `${path}${name}: there is no such field.${didYouMean(name, known) || ` The fields are: ${[...new Set(known)].join(', ')}.`}`;
      const problem = look(fields, inner, old, `${path}${name}.`);
      if (problem) return problem;
    }
    return undefined;
  };
  return look([Object(schema)], edit, original, '');
}

/** The schemas themselves, and all that they refer to or are made of. */
function formsOf(nodes: readonly Node[], root: object): Node[] {
  const forms = new Set(nodes);
  for (const { $ref, allOf, anyOf, oneOf, then, else: otherwise } of forms)
    for (const part of [resolve($ref, root), allOf, anyOf, oneOf, then, otherwise].flat())
      if (isRecord(part)) forms.add(part);
  return [...forms];
}

function resolve(reference: unknown, root: object): unknown {
  if (typeof reference !== 'string' || !reference.startsWith('#')) return undefined;
  const names = reference.split('/').slice(1);
  return names.reduce((node, name) => Object(node)[name.replaceAll('~1', '/').replaceAll('~0', '~')], root);
}

function fieldOf({ properties, patternProperties, additionalProperties: rest }: Node, name: string): Node[] {
  if (isRecord(properties) && Object.hasOwn(properties, name)) return [Object(properties[name])];
  if (patternProperties !== undefined) return [{}];
  return rest ? [Object(rest)] : [];
}

function itemOf({ items, prefixItems = items }: Node, index: number): Node[] {
  const item = (Array.isArray(prefixItems) && prefixItems[index]) || items;
  return isRecord(item) ? [item] : [];
}
