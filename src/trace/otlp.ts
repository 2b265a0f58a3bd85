import type { OTLPTraceExporter } from '@opentelemetry/exporter-trace-otlp-proto';
import { importOptional } from '../kernel/optional.js';
import { misconfigured } from '../kernel/options.js';
import type { Described } from './otel-conventions.js';
import type { TelemetrySettings } from './otel-settings.js';
import { collectorTunnel } from './otlp-proxy.js';

type SdkSpan = Parameters<OTLPTraceExporter['export']>[0][number];

export interface EndedSpan extends Described {
  traceId: string;
  spanId: string;
  parentId: string | undefined;
  start: number;
  end: number;
  error: string | undefined;
}

/** Resolves once the collector has accepted the spans. */
export type SendSpans = (spans: readonly EndedSpan[]) => Promise<void>;

// The values of the API's enums, so that it need not be loaded.
const [INTERNAL, CLIENT] = [0, 2];
const [UNSET, ERROR] = [0, 2];
const SAMPLED = 1;
const SCOPE = { name: 'perdure' };

/** Spans go straight to an exporter. A tracer would give them random ids, and its queue would lose them in a crash. */
export async function openOtlp({ protocol, url, headers }: TelemetrySettings): Promise<SendSpans> {
  const json = protocol === 'http/json';
  if (!json && protocol !== 'http/protobuf')
    throw misconfigured(
      'OpenTelemetry',
      `the protocol "${protocol}" is not supported. Use http/protobuf or http/json.`,
    );
  const packages = [
    `@opentelemetry/exporter-trace-otlp-${json ? 'http' : 'proto'}`,
    '@opentelemetry/resources',
  ] as const;
  const [{ OTLPTraceExporter }, resources] = await importOptional('The export of traces', packages, () =>
    Promise.all([
      json ? import('@opentelemetry/exporter-trace-otlp-http') : import('@opentelemetry/exporter-trace-otlp-proto'),
      import('@opentelemetry/resources'),
    ]),
  );
  const agent = collectorTunnel(url);
  const exporter = new OTLPTraceExporter({ url, headers, httpAgentOptions: agent && (() => agent) });
  const resource = resources
    .resourceFromAttributes({ 'service.name': 'perdure' })
    .merge(resources.detectResources({ detectors: [resources.envDetector] }));
  return (spans) =>
    new Promise((resolve, reject) => {
      const converted = spans.map((span) => toSdkSpan(span, resource));
      exporter.export(converted, ({ code, error }) =>
        code === 0 ? resolve() : reject(error ?? new Error('It refused.')),
      );
    });
}

function toSdkSpan(span: EndedSpan, resource: SdkSpan['resource']): SdkSpan {
  const { name, traceId, spanId, parentId, start, end, error } = span;
  return {
    name,
    kind: span.client ? CLIENT : INTERNAL,
    spanContext: () => ({ traceId, spanId, traceFlags: SAMPLED }),
    parentSpanContext: parentId === undefined ? undefined : { traceId, spanId: parentId, traceFlags: SAMPLED },
    startTime: hrTime(start),
    endTime: hrTime(end),
    duration: hrTime(end - start),
    status: error === undefined ? { code: UNSET } : { code: ERROR, message: error },
    attributes: Object.fromEntries(Object.entries(span.attributes).filter(([, value]) => value !== undefined)),
    links: [],
    events: [],
    ended: true,
    resource,
    instrumentationScope: SCOPE,
    droppedAttributesCount: 0,
    droppedEventsCount: 0,
    droppedLinksCount: 0,
  };
}

function hrTime(ms: number): [seconds: number, nanoseconds: number] {
  return [Math.floor(ms / 1000), Math.round((ms % 1000) * 1e6)];
}
