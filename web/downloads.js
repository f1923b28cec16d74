// The JavaScript half of downloading a model. Python evaluates this file, and calls the function
// that is its value. As in bridge.js, a promise resolves to an Error instead of rejecting.
//
// Downloads go in the Cache API, the one store that browsers and Deno share. It hands back only
// whole entries, so each file has a cache of its own with an entry for each piece, and a slice
// costs no more than the pieces that it touches. The label is put last: a cache without one is an
// interrupted download.

((pieceBytes, patienceSeconds) => {
  /** Entries must be named by a URL. This one is never fetched. */
  const key = (name) => `https://webtensor.invalid/${name}`;
  const OURS = "webtensor-model ";
  const prefix = (url) => `${OURS}${url} `;

  /** Wraps each method, so that its promise never rejects. */
  function settling(methods) {
    const settle = (method) => (...args) =>
      method(...args).catch(({ name, message }) => Object.assign(new Error(message), { name }));
    const wrap = ([name, value]) => [name, value instanceof Function ? settle(value) : value];
    return Object.fromEntries(Object.entries(methods).map(wrap));
  }

  async function request(method, url, token) {
    const controller = new AbortController();
    async function patiently(promise) {
      const silence = new Error(`no answer for ${patienceSeconds} s`);
      const timer = setTimeout(() => controller.abort(silence), 1000 * patienceSeconds);
      return await promise.finally(() => clearTimeout(timer));
    }
    // Fetch drops this header when it is redirected to another origin.
    const headers = token ? { Authorization: `Bearer ${token}` } : {};
    const options = { method, headers, cache: "no-store", signal: controller.signal };
    const response = await patiently(fetch(url, options));
    const body = response.body?.getReader();
    let spare = new Uint8Array();

    return settling({
      status: response.status,
      veiled: response.type === "cors",
      headers: response.headers,
      async read(count) {
        const bytes = new Uint8Array(count);
        let filled = 0;
        while (filled < count) {
          if (!spare.length) {
            const { done, value } = body ? await patiently(body.read()) : { done: true };
            if (done) break;
            spare = value;
          }
          const taken = spare.subarray(0, count - filled);
          bytes.set(taken, filled);
          filled += taken.length;
          spare = spare.subarray(taken.length);
        }
        return bytes.subarray(0, filled);
      },
      close: async () => await body?.cancel(),
    });
  }

  /** Oldest first. */
  async function namesFrom(start) {
    return (await caches.keys()).filter((name) => name.startsWith(start)).sort();
  }

  async function open(name) {
    const cache = await caches.open(name);
    return { name, cache, label: await (await cache.match(key("label")))?.json() };
  }

  /** A deleted cache holds its quota until it is garbage-collected, so it is emptied first. */
  async function remove(name) {
    const cache = await caches.open(name);
    await cache.delete(key("label"));
    for (const entry of await cache.keys()) await cache.delete(entry);
    await caches.delete(name);
  }

  /** Removes the drafts of pages that have gone. A page that is still writing holds a lock. */
  async function sweep(url) {
    // Deno's locks do not reach other processes, so there the drafts of other files are left.
    for (const name of await namesFrom(globalThis.Deno ? prefix(url) : OURS)) {
      await navigator.locks.request(name, { ifAvailable: true }, async (lock) => {
        if (lock && !(await open(name)).label) await remove(name);
      });
    }
  }

  function reading({ name, cache, label }) {
    let last = {};
    async function piece(index) {
      if (last.index !== index) {
        const bytes = await (await cache.match(key(index)))?.arrayBuffer();
        last = { index, bytes: new Uint8Array(bytes ?? 0) };
      }
      return last.bytes;
    }
    return settling({
      ...label,
      /** Comes back short if a piece has been lost. */
      async read(start, stop) {
        const bytes = new Uint8Array(Math.max(stop - start, 0));
        let at = start;
        while (at < stop) {
          const whole = await piece(Math.floor(at / pieceBytes));
          const part = whole.subarray(at % pieceBytes).subarray(0, stop - at);
          if (!part.length) break;
          bytes.set(part, at - start);
          at += part.length;
        }
        return bytes.subarray(0, at - start);
      },
      discard: () => remove(name),
    });
  }

  async function stored(url) {
    for (const name of (await namesFrom(prefix(url))).reverse()) {
      const copy = await open(name);
      if (copy.label) return reading(copy);
    }
  }

  async function draft(url) {
    await sweep(url);
    const name = `${prefix(url)}${Date.now()} ${Math.random()}`;
    const unlock = await new Promise((granted, refused) =>
      navigator.locks.request(name, () => new Promise(granted)).catch(refused)
    );
    const cache = await caches.open(name);
    let count = 0, size = 0;

    return settling({
      async append(bytes) {
        size += bytes.length;
        await cache.put(key(count++), new Response(bytes));
      },
      async commit(version) {
        const label = { version, size };
        await cache.put(key("label"), Response.json(label));
        // Not emptied: another tab may be reading one, and can go on doing so.
        for (const older of await namesFrom(prefix(url))) {
          if (older < name && (await open(older)).label) await caches.delete(older);
        }
        unlock();
        return reading({ name, cache, label });
      },
      discard: () => remove(name).finally(unlock),
    });
  }

  async function room() {
    const { quota, usage } = await navigator.storage?.estimate() ?? {};
    return quota - usage;
  }

  /** JupyterLite's kernel is a worker whose script is in the site's extensions folder. */
  const site = globalThis.Deno
    ? ""
    : location.href.replace(/(?<=\/)extensions\/@?jupyterlite.*/, "");

  return settling({ site, hasStorage: "caches" in globalThis, request, stored, draft, room });
});
