// Watches WebGPU from inside the kernel's worker, so that the tests need not take webtensor's word.
// Playwright does not see the warnings that Chromium prints for a worker's WebGPU errors.

globalThis.probe = { dispatches: 0, errors: [] };

const { dispatchWorkgroups } = GPUComputePassEncoder.prototype;
GPUComputePassEncoder.prototype.dispatchWorkgroups = function (...counts) {
  globalThis.probe.dispatches += 1;
  dispatchWorkgroups.apply(this, counts);
};

const { requestDevice } = GPUAdapter.prototype;
GPUAdapter.prototype.requestDevice = async function (descriptor) {
  const device = await requestDevice.call(this, descriptor);
  device.addEventListener("uncapturederror", ({ error }) => {
    globalThis.probe.errors.push(error.message);
  });
  return device;
};
