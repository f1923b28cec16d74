// The JavaScript half of the WebGPU backend. Python evaluates this file, and calls the function
// that is its value. A call through Pyodide costs tens of microseconds, so a whole Program arrives
// as one stream of numbers, and buffers and pipelines are known to Python by number only.
//
// A promise that Python waits for resolves to an Error instead of rejecting. Pyodide hands every
// rejection to sys.excepthook, so a notebook would show even the ones that Python catches.

(() => {
  const LIMITS = [
    "maxStorageBuffersPerShaderStage",
    "maxStorageBufferBindingSize",
    "maxBufferSize",
  ];
  const SOFTWARE = /swiftshader|llvmpipe|lavapipe|basic render/i;
  const BIND_GROUPS_KEPT = 2048;

  /** Calls `use` with a typed array over a Python buffer's own memory. */
  function borrow(proxy, type, use) {
    const view = proxy.getBuffer(type);
    try {
      return use(view.data);
    } finally {
      view.release();
    }
  }

  function failure(error) {
    if (error instanceof GPUOutOfMemoryError) {
      return Object.assign(new Error(error.message), { name: "MemoryError" });
    }
    return new Error(`WebGPU reported an error: ${error.message}`);
  }

  class Bridge {
    #adapter;
    #device;
    #window;
    #parameters;
    #count = 0;
    #objects = new Map();
    #layouts = new Map();
    #bindGroups = new Map();
    /** Promises of an error or null, for objects whose creation Python has not confirmed. */
    #unconfirmed = new Map();
    /** A promise of the first error in submitted work. After one, no buffer can be trusted. */
    #broken = Promise.resolve(null);

    constructor(adapter, device, parameterWindow) {
      this.#adapter = adapter;
      this.#device = device;
      this.#window = parameterWindow;
      this.#growParameters(1 << 16);
      device.lost.then(({ message }) => {
        this.#broken = Promise.resolve(new Error(`The GPU device was lost: ${message}`));
      });
    }

    describe() {
      const { vendor, architecture, device, description, isFallbackAdapter } = this.#adapter.info;
      const name = description || [vendor, architecture, device].filter(Boolean).join(" ");
      const [buffers, binding, buffer] = LIMITS.map((limit) => this.#device.limits[limit]);
      return [
        name || "an unnamed WebGPU adapter",
        Boolean(isFallbackAdapter) || SOFTWARE.test(`${name} ${architecture}`),
        buffers,
        Math.min(binding, buffer),
      ];
    }

    allocate(size) {
      const usage = GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC | GPUBufferUsage.COPY_DST;
      return this.#create(() => this.#device.createBuffer({ size, usage }));
    }

    /** `access` has an "r" or a "w" for each storage binding. */
    compile(code, access) {
      return this.#create(() => {
        const layout = this.#layout(access);
        const pipeline = this.#device.createComputePipeline({
          layout: this.#device.createPipelineLayout({ bindGroupLayouts: [layout] }),
          compute: { module: this.#device.createShaderModule({ code }) },
        });
        return { pipeline, layout, access };
      });
    }

    async confirm(number) {
      const outcome = this.#unconfirmed.get(number);
      this.#unconfirmed.delete(number);
      const error = await outcome;
      if (error) this.#objects.delete(number);
      return error;
    }

    free(number) {
      this.#objects.get(number).destroy();
      this.#objects.delete(number);
    }

    write(number, data) {
      const buffer = this.#objects.get(number);
      this.#submit(() =>
        borrow(data, "u8", (bytes) => this.#device.queue.writeBuffer(buffer, 0, bytes))
      );
    }

    /** Each command is: pipeline, parameter offset, three workgroup counts, n, and n buffers. */
    run(commands, parameters) {
      this.#submit(() => {
        borrow(parameters, "u8", (bytes) => {
          if (bytes.length + this.#window > this.#parameters.size) {
            this.#growParameters(2 * bytes.length);
          }
          this.#device.queue.writeBuffer(this.#parameters, 0, bytes);
        });
        const encoder = this.#device.createCommandEncoder();
        const pass = encoder.beginComputePass();
        borrow(commands, "u32", (stream) => {
          for (let at = 0; at < stream.length; at += 6 + stream[at + 5]) {
            const [number, offset, x, y, z, count] = stream.subarray(at, at + 6);
            const kernel = this.#objects.get(number);
            const buffers = stream.subarray(at + 6, at + 6 + count);
            pass.setPipeline(kernel.pipeline);
            pass.setBindGroup(0, this.#bindGroup(kernel, buffers), [offset]);
            pass.dispatchWorkgroups(x, y, z);
          }
        });
        pass.end();
        this.#device.queue.submit([encoder.finish()]);
      });
    }

    /** Copies the start of each buffer, given as pairs of number and size, to a mapped buffer. */
    async stage(parts) {
      const pairs = borrow(parts, "u32", (numbers) => Array.from(numbers));
      const size = pairs.reduce((total, n, i) => total + (i % 2) * n, 0);
      const usage = GPUBufferUsage.MAP_READ | GPUBufferUsage.COPY_DST;
      const [staging, outcome] = this.#watch(() => {
        const staging = this.#device.createBuffer({ size, usage });
        const encoder = this.#device.createCommandEncoder();
        for (let i = 0, offset = 0; i < pairs.length; offset += pairs[i + 1], i += 2) {
          encoder.copyBufferToBuffer(this.#objects.get(pairs[i]), 0, staging, offset, pairs[i + 1]);
        }
        this.#device.queue.submit([encoder.finish()]);
        return staging;
      });
      const refused = await staging?.mapAsync(GPUMapMode.READ).catch(failure);
      const error = await this.#broken ?? await outcome ?? refused;
      if (error) staging?.destroy();
      return error ?? staging;
    }

    collect(staging, target) {
      borrow(target, "u8", (bytes) => bytes.set(new Uint8Array(staging.getMappedRange())));
      staging.destroy();
    }

    async wait() {
      const refused = await this.#device.queue.onSubmittedWorkDone().catch(failure);
      return await this.#broken ?? refused;
    }

    /** Returns what `action` returns, and a promise of the error that it caused, or null. */
    #watch(action) {
      const filters = ["validation", "internal", "out-of-memory"];
      filters.forEach((filter) => this.#device.pushErrorScope(filter));
      let value, thrown = null;
      try {
        value = action();
      } catch (error) {
        thrown = error;
      }
      const scopes = Promise.all(filters.map(() => this.#device.popErrorScope()));
      const outcome = scopes.then((errors) => errors.find(Boolean) ?? thrown, (error) => error);
      return [value, outcome.then((error) => error && failure(error))];
    }

    #create(action) {
      const [object, outcome] = this.#watch(action);
      this.#objects.set(++this.#count, object);
      this.#unconfirmed.set(this.#count, outcome);
      return this.#count;
    }

    #submit(action) {
      const outcomes = [this.#broken, ...this.#unconfirmed.values(), this.#watch(action)[1]];
      this.#unconfirmed.clear();
      this.#broken = Promise.all(outcomes).then((errors) => errors.find(Boolean) ?? null);
    }

    #growParameters(size) {
      const usage = GPUBufferUsage.UNIFORM | GPUBufferUsage.COPY_DST;
      this.#parameters = this.#device.createBuffer({ size, usage });
      this.#bindGroups.clear();
    }

    #layout(access) {
      if (!this.#layouts.has(access)) {
        const entries = [
          { type: "uniform", hasDynamicOffset: true },
          ...Array.from(
            access,
            (mode) => ({ type: mode === "w" ? "storage" : "read-only-storage" }),
          ),
        ].map((buffer, binding) => ({ binding, buffer, visibility: GPUShaderStage.COMPUTE }));
        this.#layouts.set(access, this.#device.createBindGroupLayout({ entries }));
      }
      return this.#layouts.get(access);
    }

    #bindGroup({ layout, access }, buffers) {
      const key = access + buffers.join();
      if (!this.#bindGroups.has(key)) {
        if (this.#bindGroups.size >= BIND_GROUPS_KEPT) {
          this.#bindGroups.delete(this.#bindGroups.keys().next().value);
        }
        const entries = [
          { buffer: this.#parameters, size: this.#window },
          ...Array.from(buffers, (number) => ({ buffer: this.#objects.get(number) })),
        ].map((resource, binding) => ({ binding, resource }));
        this.#bindGroups.set(key, this.#device.createBindGroup({ layout, entries }));
      }
      return this.#bindGroups.get(key);
    }
  }

  async function connect(defaultLimits, parameterWindow) {
    if (!navigator.gpu) {
      throw new Error(
        "This browser offers no WebGPU here. It needs a recent Chrome, Edge, Firefox or Safari, " +
          "and a page served over HTTPS or from localhost.",
      );
    }
    const adapter = await navigator.gpu.requestAdapter({ powerPreference: "high-performance" });
    if (!adapter) {
      throw new Error(
        "WebGPU found no adapter. Turn on hardware acceleration in the browser's settings, " +
          "or update the GPU's driver.",
      );
    }
    const asked = defaultLimits ? [] : LIMITS;
    const requiredLimits = Object.fromEntries(asked.map((name) => [name, adapter.limits[name]]));
    return new Bridge(adapter, await adapter.requestDevice({ requiredLimits }), parameterWindow);
  }

  return (...settings) => connect(...settings).catch((error) => new Error(error.message));
})();
