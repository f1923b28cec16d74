// Follows a kernel's source, and tells runtime.cpp how to run it.

// Workgroup memory is all that a kernel has of static, writable data. The linker marks its ends.
extern "C" __attribute__((visibility("hidden"))) char __bss_start[], _end[];

extern "C" void emulator_invoke() { entry_point(ARGUMENTS); }

extern "C" {
char* emulator_workgroup_memory[2] = {__bss_start, _end};
}
