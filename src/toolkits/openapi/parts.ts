import { listOf, type Node, recordOf, target } from './document.js';

/**
 * The fields that the server sets, which a request leaves out even if they are required. One part of an `allOf` may
 * mark a field that another part requires, so all parts are looked at.
 */
export function readOnlyFields(document: Node, schema: Node): string[] {
  const fields = partsOf(document, schema).flatMap(({ properties }) => Object.entries(recordOf(properties)));
  const isReadOnly = (field: unknown): boolean => partsOf(document, field).some(({ readOnly }) => readOnly === true);
  return fields.filter(([, field]) => isReadOnly(field)).map(([name]) => name);
}

/** A schema, and every other that applies to the same value through `$ref` or `allOf`. */
export function partsOf(document: Node, schema: unknown): Node[] {
  // A set visits what is added during the loop, and each part once, even in a cycle.
  const parts = new Set([recordOf(schema)]);
  for (const { $ref, allOf } of parts) {
    for (const part of listOf(allOf)) parts.add(recordOf(part));
    try {
      if (typeof $ref === 'string') parts.add(recordOf(target(document, $ref)));
    } catch {
      // The converter reports a reference that leads nowhere.
    }
  }
  return [...parts];
}
