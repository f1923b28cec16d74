/** The request loop and the stopwatch of the JavaScript contestants: workers/serve.py's twin. */

import { createInterface } from "node:readline";
import { stdin } from "node:process";

export interface Input {
  data: Float32Array<ArrayBuffer> | Int32Array<ArrayBuffer>;
  shape: number[];
}

interface File {
  path: string;
  shape: number[];
  dtype: "float32" | "int32" | "complex64";
}

/** A complex input becomes two: its real part and its imaginary part. */
function read({ path, shape, dtype }: File): Input[] {
  const { buffer } = Deno.readFileSync(path);
  const data = dtype === "int32" ? new Int32Array(buffer) : new Float32Array(buffer);
  if (dtype !== "complex64") return [{ data, shape }];
  return [0, 1].map((part) => ({ data: data.filter((_, i) => i % 2 === part), shape }));
}

/** Submits one repetition to the GPU and does not wait. */
export type Step<Tensor> = (() => Tensor) & { training?: Training<Tensor> };

/** Of a step that gives the loss and changes the weights. */
interface Training<Tensor> {
  restart(): void;
  /** Copies, in torch's layout. */
  weights(): Tensor[];
}

// As in workers/__init__.py.
export const LEARNING_RATE = 0.01;
const CHECKED_STEPS = 2;

export interface Library<Tensor> {
  version: string;
  upload(input: Input): Tensor;
  /** A step for each form of the operation that might be the fastest; none if it is absent. */
  steps(operation: string, inputs: Tensor[]): Step<Tensor>[];
  /** Resolves when everything submitted has run. */
  wait(): Promise<unknown>;
  /** Reads a tensor and disposes of it. */
  take(tensor: Tensor): Promise<ArrayBufferView>;
  dispose(tensor: Tensor): void;
}

/** Whatever adapter a library asks for a device is the one that it runs on. */
let adapter = "none";
const requestDevice = GPUAdapter.prototype.requestDevice;
GPUAdapter.prototype.requestDevice = function (descriptor) {
  adapter = this.info.description;
  return requestDevice.call(this, descriptor);
};

/** Counts only while `work` runs, so that timed batches pay nothing for it. */
async function countDispatches(work: () => Promise<unknown>): Promise<number> {
  const pass = GPUComputePassEncoder.prototype;
  const dispatch = pass.dispatchWorkgroups;
  let count = 0;
  pass.dispatchWorkgroups = function (...size) {
    count++;
    return dispatch.apply(this, size);
  };
  await work();
  pass.dispatchWorkgroups = dispatch;
  return count;
}

export async function compete<Tensor>(library: Library<Tensor>): Promise<void> {
  let tensors: Tensor[] = [];
  let steps: Step<Tensor>[] = [];

  /** Over a whole batch of steps, float32 would drift from any reference. */
  function retrained(step: Step<Tensor>, training: Training<Tensor>, stale: Tensor): Tensor[] {
    library.dispose(stale);
    training.restart();
    for (let i = 1; i < CHECKED_STEPS; i++) library.dispose(step());
    return [step(), ...training.weights()];
  }

  const handlers = {
    describe: () => ({ adapter, version: library.version }),

    load(request: { operation: string; inputs: File[] }) {
      tensors.forEach((tensor) => library.dispose(tensor));
      tensors = request.inputs.flatMap(read).map((input) => library.upload(input));
      steps = library.steps(request.operation, tensors);
      return steps.length;
    },

    async warm_up({ form }: { form: number }) {
      const run = () => library.take(steps[form]());
      await run();
      return { dispatches: await countDispatches(run), fallbacks: 0 };
    },

    async time(request: { form: number; repetitions: number; output: string }) {
      const step = steps[request.form];
      const start = performance.now();
      for (let i = 1; i < request.repetitions; i++) library.dispose(step());
      const result = step();
      await library.wait();
      const seconds = (performance.now() - start) / 1000;
      const parts = step.training ? retrained(step, step.training, result) : [result];
      for (const [i, part] of parts.entries()) {
        const { buffer, byteOffset, byteLength } = await library.take(part);
        const bytes = new Uint8Array(buffer, byteOffset, byteLength);
        Deno.writeFileSync(request.output, bytes, { append: i > 0 });
      }
      return seconds;
    },
  };

  for await (const line of createInterface({ input: stdin })) {
    const [name, request]: [keyof typeof handlers, never] = JSON.parse(line);
    console.log(`reply: ${JSON.stringify(await handlers[name](request))}`);
  }
  Deno.exit();
}

/** The version that deno.json pins for an import. */
export function pinned(name: string): string {
  return import.meta.resolve(name).match(/\d+\.\d+\.\d+/)![0];
}
