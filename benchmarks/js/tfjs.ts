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

const OPERATIONS: Record<string, (...inputs: tf.Tensor[]) => tf.Tensor> = {
  matmul: (a, b) => tf.matMul(a, b),
  matmul_transposed: (x, w) => tf.matMul(x, w, false, true),
  softmax: (x) => tf.softmax(x),
  sum: (x) => tf.sum(x),
  sum_axis0: (x) => tf.sum(x, 0),
  sum_axis1: (x) => tf.sum(x, 1),
  gelu: (x, a, b) => gelu(tf.add(tf.mul(x, a), b)),
  adds,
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
  steps: (operation, inputs) => [() => tf.tidy(() => OPERATIONS[operation](...inputs))],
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
