/** TensorFlow.js, which runs one operation at a time and has no jit. */

import { compete, pinned } from "./serve.ts";
import * as tf from "@tensorflow/tfjs-core";
import type { WebGPUBackend } from "@tensorflow/tfjs-backend-webgpu";
import "@tensorflow/tfjs-backend-webgpu";

/** There is no gelu. As (1 + tanh(u)) / 2 is sigmoid(2u), the tanh form takes six operations. */
function gelu(x: tf.Tensor): tf.Tensor {
  const scale = 2 * Math.sqrt(2 / Math.PI);
  const factor = tf.add(tf.mul(tf.square(x), 0.044715 * scale), scale);
  return tf.mul(x, tf.sigmoid(tf.mul(x, factor)));
}

function adds(x: tf.Tensor, b: tf.Tensor): tf.Tensor {
  for (let i = 0; i < 1000; i++) x = tf.add(x, b);
  return x;
}

/** The 1022² elements from this corner. */
function shifted(u: tf.Tensor, top: number, left: number): tf.Tensor {
  return tf.slice(u, [top, left], [1022, 1022]);
}

function meanBySlices(u: tf.Tensor): tf.Tensor {
  const corners = [[1, 1], [0, 1], [2, 1], [1, 0], [1, 2]];
  return tf.mul(tf.addN(corners.map(([i, j]) => shifted(u, i, j))), 0.2);
}

function meanByConvolution(u: tf.Tensor): tf.Tensor {
  const cross = tf.tensor4d([0, 0.2, 0, 0.2, 0.2, 0.2, 0, 0.2, 0], [3, 3, 1, 1]);
  return tf.squeeze(tf.depthwiseConv2d(tf.expandDims<tf.Tensor3D>(u, 2), cross, 1, "valid"));
}

function stencil(x: tf.Tensor, mean: (u: tf.Tensor) => tf.Tensor): tf.Tensor {
  const padded = (inner: tf.Tensor) => tf.pad(inner, [[1, 1], [1, 1]]);
  const border = tf.sub(x, padded(shifted(x, 1, 1)));
  let u = tf.clone(x);
  for (let i = 0; i < 100; i++) {
    const old = u;
    u = tf.tidy(() => tf.add(padded(mean(old)), border));
    old.dispose();
  }
  return u;
}

type Form = (...inputs: tf.Tensor[]) => tf.Tensor;

const OPERATIONS: Record<string, Form | Form[]> = {
  matmul: (a, b) => tf.matMul(a, b),
  matmul_transposed: (x, w) => tf.matMul(x, w, false, true),
  softmax: (x) => tf.softmax(x),
  sum: (x) => tf.sum(x),
  sum_axis0: (x) => tf.sum(x, 0),
  sum_axis1: (x) => tf.sum(x, 1),
  gelu: (x, a, b) => gelu(tf.add(tf.mul(x, a), b)),
  adds,
  // There is no sort, but topk of everything is one.
  sort: (x) => tf.reverse(tf.topk(x, x.size).values),
  cumsum: (x) => tf.cumsum(x),
  // tf.fft sums each output directly, and a fifth of its values miss the tolerance.
  fft2: [],
  gather: (table, rows) => tf.gather(table, rows),
  stencil: [(x) => stencil(x, meanBySlices), (x) => stencil(x, meanByConvolution)],
};

// Otherwise small tensors stay on the CPU.
tf.env().set("WEBGPU_CPU_FORWARD", false);
if (!await tf.setBackend("webgpu")) throw new Error("TF.js found no WebGPU adapter");
const backend = tf.backend() as WebGPUBackend;

await compete<tf.Tensor>({
  version: `TF.js ${pinned("@tensorflow/tfjs-core")}`,
  upload({ data, shape }) {
    const tensor = tf.tensor(data, shape);
    backend.uploadToGPU(tensor.dataId);
    return tensor;
  },
  steps: (operation, inputs) =>
    [OPERATIONS[operation]].flat().map((form) => () => tf.tidy(() => form(...inputs))),
  wait() {
    // TF.js holds dispatches back until it has a batch of them.
    backend.ensureCommandEncoderReady();
    backend.endComputePassEncoder();
    backend.submitQueue();
    return backend.queue.onSubmittedWorkDone();
  },
  take: (tensor) => tensor.data().finally(() => tensor.dispose()),
  dispose: (tensor) => tensor.dispose(),
});
