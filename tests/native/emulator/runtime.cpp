// Runs a grid on one thread. An invocation runs until it ends or must wait for others, and a warp
// until it can go no further. So a missing barrier gives a wrong result in one order or the other.
#include "runtime.h"

#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

using namespace emulator;

Position emulator_position;
Argument emulator_arguments[64];

// What module.h adds to each kernel.
struct Module {
  void (*invoke)();
  char *workgroup_start, *workgroup_end;
};

namespace {

constexpr unsigned MOST_INVOCATIONS = 1024;
constexpr size_t STACK_BYTES = 1 << 20, GUARD_BYTES = 1 << 16;
// As a float it is a NaN, and as an index it is out of range.
constexpr int POISON = 0xff;
constexpr int SIGNALS[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP};

enum class State { fresh, ready, at_barrier, sharing, ended };

struct Fiber {
  jmp_buf start, resume;
  bool exists;
  State state;
  Triple local;
  int line;
  const void* offered;
  unsigned bytes;
};

Fiber fibers[MOST_INVOCATIONS];
alignas(16) char shared_by_warp[MOST_INVOCATIONS / WARP][WARP * MOST_SHARED_BYTES];
jmp_buf scheduler, escape;
const Module* module;
unsigned argument_count, invocations;
bool backward;
char failure[512];

[[noreturn]] __attribute__((format(printf, 1, 2))) void fail(const char* format, ...) {
  va_list values;
  va_start(values, format);
  vsnprintf(failure, sizeof failure / 2, format, values);
  va_end(values);
  size_t length = strlen(failure);
  const Position& at = emulator_position;
  snprintf(failure + length, sizeof failure - length,
           ", in invocation %u of workgroup (%u, %u, %u)", at.index, at.group.x, at.group.y,
           at.group.z);
  _longjmp(escape, 1);
}

void on_signal(int number, siginfo_t* info, void*) {
  fail("%s at %p", strsignal(number), info->si_addr);
}

Triple unravel(uint64_t index, Triple size) {
  return {unsigned(index % size.x), unsigned(index / size.x % size.y),
          unsigned(index / size.x / size.y)};
}

uint64_t in_order(uint64_t step, uint64_t count) { return backward ? count - 1 - step : step; }

void become(unsigned index) {
  emulator_position.index = index;
  emulator_position.local = fibers[index].local;
}

// This never returns, so its frame is there to start each invocation from.
void fiber_main() {
  if (_setjmp(fibers[emulator_position.index].start)) {
    module->invoke();
    fibers[emulator_position.index].state = State::ended;
  }
  _longjmp(scheduler, 1);
}

// swapcontext makes a system call, so contexts serve only to get onto a new stack.
void enter_new_stack() {
  int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
  void* stack = mmap(nullptr, STACK_BYTES, PROT_READ | PROT_WRITE, flags, -1, 0);
  if (stack == MAP_FAILED || mprotect(stack, GUARD_BYTES, PROT_NONE)) fail("no memory for a stack");
  ucontext_t context;
  getcontext(&context);
  context.uc_stack.ss_sp = stack;
  context.uc_stack.ss_size = STACK_BYTES;
  makecontext(&context, fiber_main, 0);
  fibers[emulator_position.index].exists = true;
  setcontext(&context);
}

void advance(unsigned index) {
  Fiber& fiber = fibers[index];
  become(index);
  if (!fiber.exists && !_setjmp(scheduler)) enter_new_stack();
  if (!_setjmp(scheduler)) _longjmp(fiber.state == State::fresh ? fiber.start : fiber.resume, 1);
}

void wait_as(State state, int line) {
  Fiber& fiber = fibers[emulator_position.index];
  fiber.state = state;
  fiber.line = line;
  if (!_setjmp(fiber.resume)) _longjmp(scheduler, 1);
}

// Whether these invocations wait in this state. If one does, all must, and at the same line.
bool all_wait(State state, unsigned first, unsigned count, const char* what) {
  const Fiber *begin = fibers + first, *end = begin + count, *waiting = begin;
  while (waiting != end && waiting->state != state) waiting++;
  if (waiting == end) return false;
  for (const Fiber* other = begin; other != end; other++) {
    if (other->state != state || other->line != waiting->line) {
      become(other - fibers);
      fail("divergence: the %s at line %d is not reached", what, waiting->line);
    }
  }
  return true;
}

void run_warp(unsigned warp) {
  unsigned first = warp * WARP, count = invocations - first < WARP ? invocations - first : WARP;
  while (true) {
    for (unsigned step = 0; step < count; step++) advance(first + in_order(step, count));
    if (!all_wait(State::sharing, first, count, "warp-wide operation")) return;
    unsigned bytes = fibers[first].bytes;
    memset(shared_by_warp[warp], POISON, WARP * bytes);
    for (unsigned lane = 0; lane < count; lane++) {
      memcpy(shared_by_warp[warp] + lane * bytes, fibers[first + lane].offered, bytes);
    }
  }
}

void run_with_fibers() {
  unsigned warps = (invocations + WARP - 1) / WARP;
  for (unsigned index = 0; index < invocations; index++) fibers[index].state = State::fresh;
  do {
    for (unsigned step = 0; step < warps; step++) run_warp(in_order(step, warps));
  } while (all_wait(State::at_barrier, 0, invocations, "barrier"));
}

void run_grid(bool cooperates) {
  const Triple grid = emulator_position.grid, block = emulator_position.block;
  invocations = block.x * block.y * block.z;
  if (!invocations || invocations > MOST_INVOCATIONS) fail("a workgroup of %u", invocations);
  for (unsigned i = 0; i < invocations; i++) fibers[i].local = unravel(i, block);
  uint64_t groups = uint64_t(grid.x) * grid.y * grid.z;
  for (uint64_t group = 0; group < groups; group++) {
    emulator_position.group = unravel(in_order(group, groups), grid);
    memset(module->workgroup_start, POISON, module->workgroup_end - module->workgroup_start);
    if (cooperates) {
      run_with_fibers();
      continue;
    }
    for (unsigned step = 0; step < invocations; step++) {
      become(in_order(step, invocations));
      module->invoke();
    }
  }
}

bool holds(uint64_t start, uint64_t extent, uint64_t address, uint64_t bytes) {
  return address - start <= extent && bytes <= extent - (address - start);
}

void check_range(uint64_t origin, uint64_t address, uint64_t bytes) {
  int culprit = -1;
  for (unsigned i = 0; i < argument_count; i++) {
    auto [start, extent] = emulator_arguments[i];
    if (origin - start >= extent) continue;
    if (holds(start, extent, address, bytes)) return;
    culprit = i;
  }
  if (culprit >= 0) {
    auto [start, extent] = emulator_arguments[culprit];
    fail("out of range: %lu bytes at offset %ld of argument %d, which has %lu", bytes,
         int64_t(address - start), culprit, extent);
  }
  uint64_t start = uint64_t(module->workgroup_start), end = uint64_t(module->workgroup_end);
  if (origin - start < end - start && !holds(start, end - start, address, bytes)) {
    fail("out of range: offset %ld of workgroup memory", int64_t(address - start));
  }
}

}  // namespace

extern "C" {

// Returns what went wrong, or null.
const char* emulator_launch(const Module* kernel, bool cooperates, const Triple* grid,
                            const Triple* block, const Argument* arguments, unsigned count,
                            bool in_reverse) {
  module = kernel, argument_count = count, backward = in_reverse;
  memcpy(emulator_arguments, arguments, count * sizeof(Argument));
  emulator_position = {{}, {}, *block, *grid, 0};
  failure[0] = 0;

  struct sigaction ours = {}, theirs[NSIG];
  ours.sa_sigaction = on_signal;
  ours.sa_flags = SA_SIGINFO | SA_NODEFER | SA_ONSTACK;
  for (int number : SIGNALS) sigaction(number, &ours, &theirs[number]);
  if (!_setjmp(escape)) run_grid(cooperates);
  for (int number : SIGNALS) sigaction(number, &theirs[number], nullptr);
  return failure[0] ? failure : nullptr;
}

void emulator_fail(const char* message) { fail("%s", message); }

void emulator_barrier(int line) { wait_as(State::at_barrier, line); }

const void* emulator_share(const void* mine, unsigned bytes, int line) {
  Fiber& fiber = fibers[emulator_position.index];
  fiber.offered = mine, fiber.bytes = bytes;
  wait_as(State::sharing, line);
  return shared_by_warp[emulator_position.index / WARP];
}

void emulator_check_range(const void* origin, const void* address, unsigned long bytes) {
  check_range(uint64_t(origin), uint64_t(address), bytes);
}

// These three are called from the lines that checks.py adds.
void emulator_check_element(uint64_t origin, int64_t index, uint64_t bytes) {
  check_range(origin, origin + index * bytes, bytes);
}

void emulator_check_index(int64_t index, int64_t length) {
  if (index >= 0 && index < length) return;
  fail("out of range: index %ld of an array of %ld", index, length);
}

void emulator_check_alignment(uint64_t address, uint64_t alignment) {
  uint64_t excess = address % alignment;
  if (excess) fail("misaligned access: %lu bytes past a multiple of %lu", excess, alignment);
}

// clang's checks for undefined behaviour call these, with the place in the source.
struct Place {
  const char* file;
  unsigned line, column;
};

#define REPORT(check, what)                                  \
  void __ubsan_handle_##check(const Place* place) {          \
    fail(what " at line %u of %s", place->line, place->file); \
  }

REPORT(add_overflow_abort, "signed overflow")
REPORT(sub_overflow_abort, "signed overflow")
REPORT(mul_overflow_abort, "signed overflow")
REPORT(negate_overflow_abort, "signed overflow")
REPORT(divrem_overflow_abort, "undefined division")
REPORT(shift_out_of_bounds_abort, "undefined shift")
REPORT(float_cast_overflow_abort, "undefined conversion to an integer")
REPORT(missing_return, "missing return")
}
