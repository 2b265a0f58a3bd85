export type { Role } from '../store/keys.js';
export { type App, createApp } from './app.js';
export { type NextRoute, nextRoute } from './next.js';
export { nodeHandler } from './node.js';
export type { AppOptions, Identity, JwtOptions, LogLevel, LogOptions } from './options.js';
export { type RunningServer, type ServeOptions, serve } from './serve.js';
