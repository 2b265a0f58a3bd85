import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { newQuickJSWASMModuleFromVariant, newVariant, type QuickJSWASMModule } from 'quickjs-emscripten-core';
import { MB } from '../limits.js';

interface Memory {
  buffer: ArrayBuffer;
  grow(pages: number): number;
}

/** Node's types leave it out. */
declare const WebAssembly: {
  Module: new (bytes: Uint8Array) => object;
  Memory: new (pages: { initial: number; maximum: number }) => Memory;
};

const BUILD = '@jitl/quickjs-wasmfile-release-sync';
const PAGES_PER_MB = 16;
const EMPTY_PAGE = Buffer.alloc(MB / PAGES_PER_MB);
/** What the build declares. */
const MEMORY_MB = { initial: 16, most: 2048 };

const require = createRequire(import.meta.url);
const wasmModule = new WebAssembly.Module(readFileSync(require.resolve(`${BUILD}/wasm`)));

/** The engine's own memory limit misses some allocations, so the cap is on all that it can address. */
class CappedMemory extends WebAssembly.Memory {
  readonly mostMb: number;
  exhausted = false;

  constructor(mostMb: number) {
    super({ initial: MEMORY_MB.initial * PAGES_PER_MB, maximum: Math.min(mostMb, MEMORY_MB.most) * PAGES_PER_MB });
    this.mostMb = mostMb;
  }

  /** Most pages were never written, and reading those costs far less than filling them. */
  wipe(): void {
    for (let at = 0; at < this.buffer.byteLength; at += EMPTY_PAGE.length) {
      const page = Buffer.from(this.buffer, at, EMPTY_PAGE.length);
      if (!page.equals(EMPTY_PAGE)) page.fill(0);
    }
    this.exhausted = false;
  }

  override grow(pages: number): number {
    // It stays set if this throws. The allocator may yet try a smaller step.
    this.exhausted = true;
    const before = super.grow(pages);
    this.exhausted = false;
    return before;
  }
}

let lastMemory: CappedMemory | undefined;

/** An engine as new. The one before it on this thread must not be used again. */
export async function newInstance(memoryMb: number): Promise<{ engine: QuickJSWASMModule; wasmMemory: CappedMemory }> {
  // Wiping a memory is several times cheaper than the garbage collection that a new one sets off.
  if (lastMemory?.mostMb === memoryMb && lastMemory.buffer.byteLength === MEMORY_MB.initial * MB) lastMemory.wipe();
  else lastMemory = new CappedMemory(memoryMb);
  const wasmMemory = lastMemory;
  const variant = newVariant(require(BUILD).default, { wasmModule, wasmMemory });
  return { engine: await newQuickJSWASMModuleFromVariant(variant), wasmMemory };
}
