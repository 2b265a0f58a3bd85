import { senderHarness } from '../features/a2a/sender.js';
import { wakeSender } from '../features/a2a/wake.js';
import { Recordings } from '../features/forks/recorded.js';
import { acceptMemory, acceptScope } from '../features/memory/accept.js';
import { announcements, notifierHarness } from '../features/notices/notify.js';
import { slackNotifier } from '../features/notices/slack/notifier.js';
import { slackSettingsOf } from '../features/notices/slack/settings.js';
import { webhookNotifier, webhookOptionsOf } from '../features/notices/webhook.js';
import type { Telemetry } from '../features/traces/telemetry.js';
import { MemoryHandle } from '../handles/memory.js';
import type { Core } from '../runtime/core.js';
import type { Extensions } from '../runtime/extensions.js';
import { telemetrySettings } from '../trace/otel-settings.js';
import { localTransport } from './transport.js';

/** Plugs into a runtime the parts of features that run on its worker. The runtime has no services or worker yet. */
export function extensionsOf(core: Core): Extensions {
  const { options, secrets, store, catalog } = core;
  const webhook = webhookOptionsOf(options.webhook);
  const slack = slackSettingsOf(options.slack);
  const notifiers = [webhookNotifier(webhook), slackNotifier(slack)];
  for (const secret of [slack?.token, slack?.signingSecret, ...(webhook?.secret.split(/\s+/) ?? [])])
    secrets.add(secret);
  const recordings = new Recordings(store, catalog);
  let telemetry: Telemetry | undefined;

  return {
    harnesses: [...notifiers.map((notifier) => notifierHarness(notifier, catalog)), senderHarness(core)],
    relays: [(event, session) => announcements(notifiers, event, session), wakeSender],
    recorded: (session, tool, args) => recordings.find(session, tool, args),
    memory: (tenant, scope) =>
      new MemoryHandle(localTransport({ core, tenant }), acceptScope({ core, tenant }, scope).name),
    rememberOnce: async (tenant, scope, memory) => ({
      id: await core.memories.rememberOnce(acceptScope({ core, tenant }, scope), acceptMemory(core, memory)),
    }),
    async start() {
      const settings = telemetrySettings(options.telemetry, process.env);
      if (!settings) return;
      const { Telemetry } = await import('../features/traces/telemetry.js');
      telemetry = new Telemetry(core, settings, (error) => core.report(error));
      core.claimListeners.add(({ session }) => telemetry?.watch(session.uid));
    },
    close: async (gracefully) => telemetry?.close(gracefully),
  };
}
