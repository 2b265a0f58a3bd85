import { manifest } from '../kernel/package.js';

export const version: string = manifest().version;
