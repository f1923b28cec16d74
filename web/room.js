// Whether the site's storage can take so many more bytes. Python evaluates this file, and calls
// the function that is its value. A browser's estimate may hide the true quota, so it also tries.

(async (size) => {
  const key = "https://webtensor.invalid/trial";
  try {
    const { quota, usage } = await navigator.storage.estimate();
    if (size > quota - usage) return false;
    const cache = await caches.open("webtensor-trial");
    await cache.put(key, new Response(new Uint8Array(size)));
    await cache.delete(key);
    return true;
  } catch ({ name }) {
    return !["QuotaExceededError", "NS_ERROR_FILE_NO_DEVICE_SPACE"].includes(name);
  }
});
