import { listOf, type Node, recordOf } from './document.js';
import { partsOf } from './parts.js';

const MOST_VALUES_TOLD = 50;

/**
 * What a model must be told about one form of a union, since only the discriminator says which value picks it. This is
 * advice and no constraint: the specification says that a discriminator does not change what is valid.
 */
export function formAdvice(document: Node, union: Node, form: unknown): string | undefined {
  const { propertyName, mapping, defaultMapping } = recordOf(union.discriminator);
  const { $ref } = recordOf(form);
  if (typeof propertyName !== 'string' || typeof $ref !== 'string') return undefined;
  const fields = partsOf(document, form).flatMap(({ properties }) =>
    partsOf(document, recordOf(properties)[propertyName]),
  );
  if (fields.some((field) => 'const' in field || listOf(field.enum).length === 1)) return undefined;

  const name = $ref.replace(/.*\//, '');
  const isForm = (to: unknown): boolean => to === $ref || to === name;
  const mapped = Object.entries(recordOf(mapping)).filter(([, to]) => isForm(to));
  if (mapped.length > 0) return advice(propertyName, mapped);
  if (isForm(defaultMapping)) return `For any other "${propertyName}", or none.`;
  // Without a mapping the value is the schema's name, unless the field itself rules that out.
  if (fields.some((field) => Array.isArray(field.enum) && !field.enum.includes(name))) return undefined;
  return advice(propertyName, [[name, $ref]]);
}

/** The values for a parent that does not list its children as forms. */
export function parentAdvice({ discriminator, oneOf, anyOf }: Node): string | undefined {
  const { propertyName, mapping } = recordOf(discriminator);
  const mapped = Object.entries(recordOf(mapping));
  if (oneOf || anyOf || mapped.length === 0 || mapped.length > MOST_VALUES_TOLD) return undefined;
  return advice(String(propertyName), mapped);
}

/** A child may extend the parent that lists it as a form. It then takes the parent's fields, and not the union again. */
export function asParentOf(child: string, parent: unknown): Node | undefined {
  const { discriminator, oneOf, anyOf, ...fields } = recordOf(parent);
  const forms = [...listOf(oneOf), ...listOf(anyOf)];
  const listsChild = forms.some((form) => recordOf(form).$ref === child);
  return listsChild || (discriminator && forms.length === 0) ? fields : undefined;
}

function advice(propertyName: string, mapped: [string, unknown][]): string {
  return `Set "${propertyName}" to ${mapped.map(([value]) => JSON.stringify(value)).join(' or ')}.`;
}
