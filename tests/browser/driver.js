// Works JupyterLab from inside its page, for notebook.py.

globalThis.driver = {
  get panel() {
    return globalThis.jupyterapp?.shell.currentWidget;
  },

  get kernel() {
    return this.panel?.sessionContext?.session?.kernel;
  },

  /** Starts a task whose end Playwright can wait for with a time limit. */
  start(task, ...args) {
    this.outcome = null;
    this[task](...args).then(
      (outputs) => this.outcome = { outputs },
      (error) => this.outcome = { failure: String(error) },
    );
  },

  async runAllCells() {
    await globalThis.jupyterapp.commands.execute("notebook:run-all-cells");
    return this.panel.model.toJSON().cells.filter((cell) => cell.cell_type === "code");
  },

  async execute(code) {
    const outputs = [];
    const request = this.kernel.requestExecute({ code, store_history: false });
    request.onIOPub = ({ header, content }) => {
      outputs.push({ output_type: header.msg_type, ...content });
    };
    await request.done;
    return outputs;
  },
};
