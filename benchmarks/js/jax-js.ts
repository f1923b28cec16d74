/** jax-js, under `jit`. Its functions consume their arguments, hence each `.ref`. */

import { compete, pinned } from "./serve.ts";
import { defaultDevice, getWebGPUDevice, init, jit, nn, numpy as np } from "@jax-js/jax";

function adds(x: np.Array, b: np.Array): np.Array {
  for (let i = 0; i < 1000; i++) x = x.add(b.ref);
  b.dispose();
  return x;
}

/** The 1022² elements from this corner. */
function shifted(u: np.Array, top: number, left: number): np.Array {
  return u.slice([top, top + 1022], [left, left + 1022]);
}

const borderOf = jit((u: np.Array) => u.ref.sub(np.pad(shifted(u, 1, 1), 1)));

const relax = jit((u: np.Array, border: np.Array) => {
  const neighbours = [[0, 1], [2, 1], [1, 0], [1, 2]].map(([i, j]) => shifted(u.ref, i, j));
  const total = neighbours.reduce((sum, each) => sum.add(each), shifted(u, 1, 1));
  return np.pad(total.mul(0.2), 1).add(border);
});

function stencil(u: np.Array): np.Array {
  const border = borderOf(u.ref);
  for (let i = 0; i < 100; i++) u = relax(u, border.ref);
  border.dispose();
  return u;
}

/** A complex result is its real part and its imaginary part. */
type Parts = np.Array[];

const OPERATIONS: Record<string, (...inputs: np.Array[]) => np.Array | Parts> = {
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
  sort: jit((x: np.Array) => np.sort(x)),
  cumsum: jit((x: np.Array) => np.cumsum(x)),
  fft2: jit((real: np.Array, imag: np.Array) => {
    const result = np.fft.fft2({ real, imag });
    return [result.real, result.imag];
  }),
  gather: jit((table: np.Array, rows: np.Array) => np.take(table, rows, 0)),
  stencil,
};

await init("webgpu");
defaultDevice("webgpu");

await compete<Parts>({
  version: `jax-js ${pinned("@jax-js/jax")}`,
  upload: ({ data, shape }) => [np.array(data, { shape })],
  steps: (operation, inputs) => [() => {
    const parts = [OPERATIONS[operation](...inputs.map(([x]) => x.ref))].flat();
    // Work stays pending until its buffer is asked for. This asks without reading it back.
    parts.forEach((x) => x.ref.gpuBufferSync());
    return parts;
  }],
  wait: () => getWebGPUDevice().queue.onSubmittedWorkDone(),
  take: (parts) => (parts.length > 1 ? np.stack(parts, -1) : parts[0]).data(),
  dispose: (parts) => parts.forEach((x) => x.dispose()),
});
