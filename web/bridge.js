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
  /** WebGPU's own, for the number of buffers and the size of one. */
  const DEFAULT_LIMITS = [8, 128 << 20];
  const SOFTWARE = /swiftshader|llvmpipe|lavapipe|basic render/i;
  const BIND_GROUPS_KEPT = 4096;
  const CLOCK = "timestamp-query";
  const MOST_TIMESTAMPS = 4096;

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

  /**
   * Waits for a promise of the queue's. Firefox looks for finished work only every 100 ms, and at
   * each submit, so this submits nothing, ever less often, until that timer is as good.
   */
  async function promptly(queue, promise) {
    let timer;
    (function nudge(milliseconds) {
      queue.submit([]);
      if (milliseconds < 100) timer = setTimeout(nudge, milliseconds, 1.2 * milliseconds);
    })(1);
    return await promise.catch(failure).finally(() => clearTimeout(timer));
  }

  /** An open device, and its buffers and pipelines by number. */
  class Gpu {
    #adapter;
    #device;
    #window;
    #parameters;
    #clock;
    #onLoss;
    #objects = new Map();
    #layouts = new Map();
    #bindGroups = new Map();
    #bound = new WeakSet();
    /** Promises of an error or null, for objects whose creation Python has not confirmed. */
    #unconfirmed = new Map();
    /** A promise of the first error in submitted work. After one, no buffer can be trusted. */
    #broken = Promise.resolve(null);

    constructor(adapter, device, parameterWindow, onLoss) {
      this.#onLoss = onLoss;
      this.#adapter = adapter;
      this.#device = device;
      this.#window = parameterWindow;
      this.#growParameters(1 << 16);
      device.lost.then(({ message }) => {
        const error = new Error(`The GPU device was lost: ${message}`);
        if (this.#onLoss) this.#broken = Promise.resolve(this.#lose(error));
      });
    }

    hasClock() {
      return this.#device.features.has(CLOCK);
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

    allocate(number, size) {
      const { STORAGE, COPY_SRC, COPY_DST, QUERY_RESOLVE } = GPUBufferUsage;
      const usage = STORAGE | COPY_SRC | COPY_DST | QUERY_RESOLVE;
      this.#create(number, () => this.#device.createBuffer({ size, usage }));
    }

    /** `access` has an "r" or a "w" for each storage binding. */
    compile(number, code, access) {
      this.#create(number, () => {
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
      const buffer = this.#objects.get(number);
      buffer.destroy();
      this.#objects.delete(number);
      // Some bind groups would hold it for ever, and this is rare.
      if (this.#bound.has(buffer)) this.#bindGroups.clear();
    }

    write(number, bytes, offset) {
      this.#submit(() => this.#device.queue.writeBuffer(this.#objects.get(number), offset, bytes));
    }

    /**
     * The words are the commands, the buffer in each slot, and the parameters. A command is:
     * pipeline, parameter offset, three workgroup counts, n, and n slots.
     * Unless `stamps` is 0, that buffer gets the start and the end of each command.
     */
    run(words, commandWords, slotCount, stamps) {
      this.#submit(() => {
        const parameters = words.subarray(commandWords + slotCount);
        if (parameters.byteLength + this.#window > this.#parameters.size) {
          this.#growParameters(2 * parameters.byteLength);
        }
        this.#device.queue.writeBuffer(this.#parameters, 0, parameters);
        const encoder = this.#device.createCommandEncoder();
        let pass = stamps ? null : encoder.beginComputePass(), marks = 0;
        for (let at = 0; at < commandWords; at += 6 + words[at + 5]) {
          const kernel = this.#objects.get(words[at]);
          const buffers = [];
          for (let i = 0; i < words[at + 5]; i++) {
            buffers.push(words[commandWords + words[at + 6 + i]]);
          }
          if (stamps) {
            pass?.end();
            pass = this.#timedPass(encoder, marks++, marks++);
          }
          pass.setPipeline(kernel.pipeline);
          pass.setBindGroup(0, this.#bindGroup(kernel, buffers), [words[at + 1]]);
          pass.dispatchWorkgroups(words[at + 2], words[at + 3], words[at + 4]);
        }
        pass.end();
        if (stamps) encoder.resolveQuerySet(this.#clock, 0, marks, this.#objects.get(stamps), 0);
        this.#device.queue.submit([encoder.finish()]);
      });
    }

    /** Copies the start of each buffer, given as pairs of number and size, to a mapped buffer. */
    async stage(pairs) {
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
      const refused = staging &&
        await promptly(this.#device.queue, staging.mapAsync(GPUMapMode.READ));
      const error = await this.#broken ?? await outcome ?? refused;
      if (error) staging?.destroy();
      return error ?? staging;
    }

    async wait() {
      const refused = await promptly(this.#device.queue, this.#device.queue.onSubmittedWorkDone());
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

    #create(number, action) {
      const [object, outcome] = this.#watch(action);
      this.#objects.set(number, object);
      this.#unconfirmed.set(number, outcome);
    }

    #submit(action) {
      const outcomes = [this.#broken, ...this.#unconfirmed.values(), this.#watch(action)[1]];
      this.#unconfirmed.clear();
      this.#broken = Promise.all(outcomes).then((errors) => this.#lose(errors.find(Boolean)));
    }

    /** Gives the device up, if there is an error. Python then opens another. */
    #lose(error = null) {
      if (error && this.#onLoss) {
        this.#onLoss(error.message);
        this.#onLoss = null;
        this.#device.destroy();
      }
      return error;
    }

    #timedPass(encoder, beginningOfPassWriteIndex, endOfPassWriteIndex) {
      this.#clock ??= this.#device.createQuerySet({ type: "timestamp", count: MOST_TIMESTAMPS });
      return encoder.beginComputePass({
        timestampWrites: { querySet: this.#clock, beginningOfPassWriteIndex, endOfPassWriteIndex },
      });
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
        entries.forEach(({ resource }) => this.#bound.add(resource.buffer));
        this.#bindGroups.set(key, this.#device.createBindGroup({ layout, entries }));
      }
      return this.#bindGroups.get(key);
    }
  }

  /** What Python calls. Without JSPI it cannot wait for the device, so early calls are kept. */
  class Bridge {
    /** A promise of null, or of the reason that there is no device. */
    opened;
    #gpu = null;
    #early = [];
    #count = 0;

    constructor(arrival) {
      this.opened = arrival.then((gpu) => {
        this.#gpu = gpu;
        this.#early.forEach((call) => call(gpu));
        return null;
      }).catch((error) => new Error(error.message)).finally(() => this.#early = null);
    }

    describe() {
      return this.#gpu?.describe() ?? ["a WebGPU adapter, still opening", false, ...DEFAULT_LIMITS];
    }

    hasClock() {
      return Boolean(this.#gpu?.hasClock());
    }

    allocate(size) {
      const number = ++this.#count;
      this.#call((gpu) => gpu.allocate(number, size));
      return number;
    }

    compile(code, access) {
      const number = ++this.#count;
      this.#call((gpu) => gpu.compile(number, code, access));
      return number;
    }

    async confirm(number) {
      return await this.opened ?? this.#gpu.confirm(number);
    }

    free(number) {
      this.#call((gpu) => gpu.free(number));
    }

    write(number, proxy, offset) {
      this.#lend(proxy, "u8", (gpu, bytes) => gpu.write(number, bytes, offset));
    }

    run(proxy, ...layout) {
      this.#lend(proxy, "u32", (gpu, words) => gpu.run(words, ...layout));
    }

    async stage(proxy) {
      let staged;
      this.#lend(proxy, "u32", (gpu, pairs) => staged = gpu.stage(pairs));
      return await this.opened ?? staged;
    }

    collect(staging, target) {
      borrow(target, "u8", (bytes) => bytes.set(new Uint8Array(staging.getMappedRange())));
      staging.destroy();
    }

    async wait() {
      return await this.opened ?? this.#gpu.wait();
    }

    #call(action) {
      if (this.#gpu) action(this.#gpu);
      else this.#early?.push(action);
    }

    /** Gives `action` a Python buffer's own memory, or a copy if it has to wait. */
    #lend(proxy, type, action) {
      borrow(proxy, type, (items) => {
        const kept = this.#gpu ? items : items.slice();
        this.#call((gpu) => action(gpu, kept));
      });
    }
  }

  async function open(defaultLimits, parameterWindow, onLoss) {
    const adapter = await navigator.gpu.requestAdapter({ powerPreference: "high-performance" });
    if (!adapter) {
      throw new Error(
        "WebGPU found no adapter. Turn on hardware acceleration in the browser's settings, " +
          "or update the GPU's driver.",
      );
    }
    const asked = defaultLimits ? [] : LIMITS;
    const requiredLimits = Object.fromEntries(asked.map((name) => [name, adapter.limits[name]]));
    const requiredFeatures = !defaultLimits && adapter.features.has(CLOCK) ? [CLOCK] : [];
    const device = await adapter.requestDevice({ requiredLimits, requiredFeatures });
    return new Gpu(adapter, device, parameterWindow, onLoss);
  }

  return (...settings) =>
    navigator.gpu ? new Bridge(open(...settings)) : new Error(
      "This browser offers no WebGPU here. It needs a recent Chrome, Edge, Firefox or Safari, " +
        "and a page served over HTTPS or from localhost.",
    );
})();
