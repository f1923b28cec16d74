// What runtime.cpp offers to a kernel. It includes nothing, since every kernel pays to parse it.
#pragma once

#ifdef __OPENCL_CPP_VERSION__
typedef const __constant char* EmulatorText;
#else
typedef const char* EmulatorText;
#endif

namespace emulator {

enum { WARP = 32, MOST_SHARED_BYTES = 512 };

struct Triple {
  unsigned x, y, z;
};

struct Position {
  Triple local, group, block, grid;
  // The invocation's number in its workgroup.
  unsigned index;
};

// A buffer, or with no extent, a number.
struct Argument {
  unsigned long value, extent;
};

}  // namespace emulator

extern "C" {
extern emulator::Position emulator_position;
extern emulator::Argument emulator_arguments[64];

// Ends the launch with an EmulationError.
[[noreturn]] void emulator_fail(EmulatorText message);
// The caller may touch `bytes` at `address`, which it reached from `origin`, or the launch fails.
void emulator_check_range(const void* origin, const void* address, unsigned long bytes);
// `line` tells one call from another, since all must make the same one.
void emulator_barrier(int line);
const void* emulator_share(const void* mine, unsigned bytes, int line);
}

namespace emulator {

inline unsigned lane() { return emulator_position.index % WARP; }

// The primitive of every warp-wide operation. It waits for the whole warp, and returns the value
// that each lane gave. They last until the caller's next call.
template <class T>
inline const T* share(const T& mine, int line = __builtin_LINE()) {
  static_assert(sizeof(T) <= MOST_SHARED_BYTES, "too large to share");
  return (const T*)emulator_share(&mine, sizeof(T), line);
}

}  // namespace emulator
