/** TensorFlow.js, which runs one operation at a time and has no jit. */

import { compete, LEARNING_RATE, pinned, type Step } from "./serve.ts";
import * as tf from "@tensorflow/tfjs-core";
import "@tensorflow/tfjs-layers"; // It registers the gradients.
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

/** There is no attention. The causal mask is made once, and added by the matmul as its bias. */
let causalMask: tf.Tensor | undefined;

function attention(q: tf.Tensor, k: tf.Tensor, v: tf.Tensor, fused: boolean): tf.Tensor {
  causalMask ??= tf.keep(tf.mul(tf.sub(tf.linalg.bandPart(tf.ones([512, 512]), -1, 0), 1), 1e30));
  const a = tf.mul(q, 1 / 8);
  const scores = fused
    ? tf.fused.matMul({ a, b: k, transposeB: true, bias: causalMask })
    : tf.add(tf.matMul(a, k, false, true), causalMask);
  return tf.matMul(tf.softmax(scores), v);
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
  attention: [true, false].map((fused) => (q, k, v) => attention(q, k, v, fused)),
};

type Network = (x: tf.Tensor, weights: tf.Tensor[]) => tf.Tensor;

function mlp(x: tf.Tensor, [w1, b1, w2, b2]: tf.Tensor[]): tf.Tensor {
  const hidden = tf.fused.matMul({ a: x, b: w1, bias: b1, activation: "relu" });
  return tf.fused.matMul({ a: hidden, b: w2, bias: b2 });
}

function cnn(images: tf.Tensor, [w1, b1, w2, b2, w3, b3]: tf.Tensor[]): tf.Tensor {
  let x = images as tf.Tensor4D;
  for (const [w, bias] of [[w1, b1], [w2, b2]]) {
    const filter = w as tf.Tensor4D;
    x = tf.fused.conv2d({ x, filter, bias, strides: 1, pad: "same", activation: "relu" });
    x = tf.maxPool(x, 2, 2, "valid");
  }
  return tf.fused.matMul({ a: tf.reshape(x, [x.shape[0], -1]), b: w3, bias: b3 });
}

const NETWORKS: Record<string, Network> = { mlp_step: mlp, cnn_step: cnn };

/** TF.js puts channels last: in filters, and so among the features that the CNN flattens. */
function toChannelsLast(w: tf.Tensor): tf.Tensor {
  if (w.shape[1] === 1568) {
    return tf.reshape(toChannelsLast(tf.reshape(w, [10, 32, 7, 7])), [1568, 10]);
  }
  return w.rank === 4 ? tf.transpose(w, [2, 3, 1, 0]) : tf.transpose(w);
}

function toChannelsFirst(w: tf.Tensor): tf.Tensor {
  if (w.shape[0] === 1568) w = tf.reshape(w, [7, 7, 32, 10]);
  return w.rank === 4 ? tf.transpose(w, [3, 2, 0, 1]) : tf.transpose(w);
}

function training(network: Network, [batch, labels, ...initial]: tf.Tensor[]): Step<tf.Tensor> {
  const x = batch.rank === 4 ? tf.transpose(batch, [0, 2, 3, 1]) : batch;
  const targets = tf.cast(tf.oneHot(labels, 10), "float32");
  const variables = initial.map((w) => tf.variable(toChannelsLast(w)));
  const optimiser = tf.train.sgd(LEARNING_RATE);
  // Reducing by `mean` skips the weighting that the default reduction dispatches.
  const loss = () =>
    tf.mean<tf.Scalar>(
      tf.losses.softmaxCrossEntropy(
        targets,
        network(x, variables),
        undefined,
        0,
        tf.Reduction.NONE,
      ),
    );
  return Object.assign(() => optimiser.minimize(loss, true, variables)!, {
    training: {
      restart: () =>
        tf.tidy(() => variables.forEach((w, i) => w.assign(toChannelsLast(initial[i])))),
      weights: () => tf.tidy(() => variables.map(toChannelsFirst)),
    },
  });
}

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
    operation in NETWORKS
      ? [training(NETWORKS[operation], inputs)]
      : [OPERATIONS[operation] ?? []].flat().map((form) => () => tf.tidy(() => form(...inputs))),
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
