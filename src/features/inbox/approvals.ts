// What is checked before an approval is taken, so that a refused one leaves its request open.
import type { Blueprint } from '../../agent/setup.js';
import type { Definition } from '../../definition/definition.js';
import { messageOf, PerdureError } from '../../kernel/errors.js';
import type { Answer, Request } from '../../kernel/events.js';
import { SUBKEY } from '../../kernel/journal.js';
import { sameJson, toJson } from '../../kernel/json.js';
import type { RequestRow } from '../../store/catalog.js';
import { hasApproved } from '../../tool/approval.js';
import { strayKeyProblem } from '../../tool/edit.js';
import { compileSchema, foreignSchema, type Schema } from '../../tool/schema.js';
import { invalid } from '../accept.js';

export function checkApprover({ id, approvals = 1, approvedBy = [] }: Request, { decision, by }: Answer): void {
  if (decision !== 'approve' || approvals === 1) return;
  if (!by?.trim())
    throw invalid(`Request ${id} needs ${approvals} different people to approve, so say who you are with "by".`);
  if (hasApproved(approvedBy, by))
    throw new PerdureError(
      'forbidden',
      `${by} has already approved this call, and it needs ${approvals} different people. Request ${id} stays open for another.`,
    );
}

/** `definition` is the asking session's, if this process has it. */
export async function checkEdit(row: RequestRow, { args }: Answer, definition: Definition | undefined): Promise<void> {
  const { request } = row;
  const edit = toJson(args);
  const schema = edit === undefined || sameJson(edit, request.args) ? undefined : schemaOf(row, definition);
  if (!schema || edit === undefined) return;
  const checked = await schema.check(edit).catch((error) => ({ problem: messageOf(error) }));
  const problem = strayKeyProblem(schema.json, edit, request.args) ?? ('problem' in checked && checked.problem);
  if (problem)
    throw invalid(`The edit does not fit "${request.tool}", so request ${request.id} stays open. ${problem}`);
}

/** The tool's own schema may have rules that JSON Schema cannot state. Without it, those are left to the worker. */
function schemaOf(
  { request, key, schema }: RequestRow,
  definition: (Definition & { blueprint?: Blueprint }) | undefined,
): Schema | undefined {
  const { sources = [], options } = definition?.blueprint ?? {};
  const own = sources.find((source) => source.kind === 'tool' && source.name === request.tool);
  // A request that 0.1.0 opened has no schema. After a handoff, the tool may be another agent's.
  const likely = key.endsWith(`${SUBKEY}approval`) && !options?.handoffs?.length;
  if (own?.kind === 'tool' && (schema ? sameJson(own.schema.json, schema) : likely)) return own.schema;
  return schema && compileSchema(`Tool "${request.tool}"`, foreignSchema(schema));
}
