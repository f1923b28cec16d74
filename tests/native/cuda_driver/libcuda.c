// All that cuda-bindings looks up by name. It asks this for every other function of the driver.

void *(*stand_in_resolve)(const char *symbol, int version);

int cuGetProcAddress_v2(const char *symbol, void **function, int version, unsigned long long flags,
                        int *status) {
  *function = stand_in_resolve(symbol, version);
  if (status) *status = *function ? 0 : 1;
  return 0;
}
