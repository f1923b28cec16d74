/** jax-js, under `jit`. Its functions consume their arguments, hence each `.ref`. */

import { compete, pinned } from "./serve.ts";
import { defaultDevice, getWebGPUDevice, init, jit, nn, numpy as np } from "@jax-js/jax";

function adds(x: np.Array, b: np.Array): np.Array {
  for (let i = 0; i < 1000; i++) x = x.add(b.ref);
  b.dispose();
  return x;
}

const OPERATIONS: Record<string, (...inputs: np.Array[]) => np.Array> = {
  matmul: jit((a: np.Array, b: np.Array) => np.matmul(a, b)),
  matmul_transposed: jit((x: np.Array, w: np.Array) => np.matmul(x, w.transpose())),
  softmax: jit((x: np.Array) => nn.softmax(x, -1)),
  sum: jit((x: np.Array) => x.sum()),
  sum_axis0: jit((x: np.Array) => x.sum(0)),
  sum_axis1: jit((x: np.Array) => x.sum(1)),
  gelu: jit((x: np.Array, a: np.Array, b: np.Array) =>
    nn.gelu(x.mul(a).add(b), { approximate: true })
  ),
  // Building the graph is what this measures. Besides, jit overflows the stack on so long a chain.
  adds,
};

await init("webgpu");
defaultDevice("webgpu");

await compete<np.Array>({
  version: `jax-js ${pinned("@jax-js/jax")}`,
  upload: ({ data, shape }) => np.array(data, { shape }),
  steps: (operation, inputs) => [() => {
    const result = OPERATIONS[operation](...inputs.map((x) => x.ref));
    // Work stays pending until its buffer is asked for. This asks without reading it back.
    result.ref.gpuBufferSync();
    return result;
  }],
  wait: () => getWebGPUDevice().queue.onSubmittedWorkDone(),
  take: (x) => x.data(),
  dispose: (x) => x.dispose(),
});
