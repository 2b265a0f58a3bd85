// Preloaded into each process that writes a fixture, so that it holds neither today's date nor this machine's name.
import { syncBuiltinESMExports } from 'node:module';
import os from 'node:os';

const { now } = Date;
const behindMs = Number(process.env.FIXTURE_BEHIND_MS);
Date.now = () => now() - behindMs;

// A lease names its owner's host.
os.hostname = () => 'fixture';
syncBuiltinESMExports();
