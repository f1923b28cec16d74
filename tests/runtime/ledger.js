// Counts proxies and WebGPU's objects from now until `close`, for test_rerun_notebook.py.

((pyodide) => {
  const made = { buffers: 0, bindGroups: 0 }, restore = [];
  function count({ prototype }, method, name, change) {
    const original = prototype[method];
    restore.push(() => prototype[method] = original);
    prototype[method] = function (...parts) {
      made[name] += change;
      return original.apply(this, parts);
    };
  }
  count(GPUDevice, "createBuffer", "buffers", 1);
  count(GPUBuffer, "destroy", "buffers", -1);
  // A bind group has no `destroy`, so only making none shows that none is left behind.
  count(GPUDevice, "createBindGroup", "bindGroups", 1);
  pyodide._module.enable_pyproxy_allocation_tracing();

  return {
    counts: () => ({
      ...made,
      jsProxies: pyodide._module._hiwire_num_refs(),
      pyProxies: pyodide._module.pyproxy_alloc_map.size,
    }),
    close() {
      restore.forEach((undo) => undo());
      pyodide._module.disable_pyproxy_allocation_tracing();
    },
  };
});
