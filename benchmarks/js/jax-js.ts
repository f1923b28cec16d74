/** jax-js, under `jit`. Its functions consume their arguments, hence each `.ref`. */

import { compete, LEARNING_RATE, pinned, type Step } from "./serve.ts";
import {
  defaultDevice,
  getWebGPUDevice,
  init,
  jit,
  lax,
  nn,
  numpy as np,
  valueAndGrad,
} from "@jax-js/jax";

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

type Form = (...inputs: np.Array[]) => np.Array | Parts;

/** Its own attention wants tokens before heads. These are views, which `jit` folds into loads. */
function attention(...inputs: np.Array[]): np.Array {
  const [q, k, v] = inputs.map((x) => x.transpose([0, 2, 1, 3]));
  return nn.dotProductAttention(q, k, v, { isCausal: true }).transpose([0, 2, 1, 3]);
}

function attentionByMatmuls(q: np.Array, k: np.Array, v: np.Array): np.Array {
  const scores = np.matmul(q, k.transpose([0, 1, 3, 2])).mul(1 / 8);
  const seen = np.tri(512, 512, 0, { dtype: np.bool });
  return np.matmul(nn.softmax(np.where(seen, scores, -Infinity), -1), v);
}

const OPERATIONS: Record<string, Form | Form[]> = {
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
  attention: [jit(attention), jit(attentionByMatmuls)],
};

type Network = (x: np.Array, weights: np.Array[]) => np.Array;

function mlp(x: np.Array, [w1, b1, w2, b2]: np.Array[]): np.Array {
  return np.dot(nn.relu(np.dot(x, w1).add(b1)), w2).add(b2);
}

function cnn(x: np.Array, [w1, b1, w2, b2, w3, b3]: np.Array[]): np.Array {
  for (const [w, b] of [[w1, b1], [w2, b2]]) {
    x = nn.relu(lax.conv(x, w, [1, 1], "SAME").add(b.reshape([-1, 1, 1])));
    x = lax.reduceWindow(x, np.max, [2, 2], [2, 2]);
  }
  return np.dot(x.reshape([x.shape[0], -1]), w3).add(b3);
}

const NETWORKS: Record<string, Network> = { mlp_step: mlp, cnn_step: cnn };

/** A matrix is kept as [in, out], which is JAX's custom, or as it comes. */
function training(network: Network, [x, labels, ...initial]: Parts, flip: boolean): Step<Parts> {
  const turned = (w: np.Array, turn: boolean) => (turn && w.ndim === 2 ? w.transpose() : w);
  const update = jit((weights: np.Array[], x: np.Array, labels: np.Array) => {
    const [loss, gradients] = valueAndGrad((weights: np.Array[]) => {
      const logits = network(x, weights.map((w) => turned(w, !flip)));
      return nn.logSoftmax(logits).mul(nn.oneHot(labels, 10)).sum().mul(-1 / x.shape[0]);
    })(weights.map((w) => w.ref));
    return [loss, ...weights.map((w, i) => w.sub(gradients[i].mul(LEARNING_RATE)))];
  });

  let weights: np.Array[] = [];
  function restart() {
    weights.forEach((w) => w.dispose());
    weights = initial.map((w) => turned(w.ref, flip).mul(1));
  }
  function step() {
    const results = submitted(update(weights, x.ref, labels.ref));
    weights = results.slice(1);
    return results.slice(0, 1);
  }
  restart();
  const copies = () => weights.map((w) => [turned(w.ref, flip)]);
  return Object.assign(step, { training: { restart, weights: copies } });
}

/** Work stays pending until its buffer is asked for. This asks without reading it back. */
function submitted(parts: Parts): Parts {
  parts.forEach((x) => x.ref.gpuBufferSync());
  return parts;
}

await init("webgpu");
defaultDevice("webgpu");

await compete<Parts>({
  version: `jax-js ${pinned("@jax-js/jax")}`,
  upload: ({ data, shape }) => [np.array(data, { shape })],
  steps: (operation, inputs) =>
    operation in NETWORKS
      ? [true, false].map((flip) => training(NETWORKS[operation], inputs.flat(), flip))
      : [OPERATIONS[operation] ?? []].flat().map((form) => () =>
        submitted([form(...inputs.map(([x]) => x.ref))].flat())
      ),
  wait: () => getWebGPUDevice().queue.onSubmittedWorkDone(),
  take: (parts) => (parts.length > 1 ? np.stack(parts, -1) : parts[0]).data(),
  dispose: (parts) => parts.forEach((x) => x.dispose()),
});
