// Runs a grid one block at a time, each thread as a fibre. A warp runs as far as it can before the
// next one starts, so a missing barrier gives a wrong result.
#include <ucontext.h>

struct uint3 { unsigned x, y, z; };
extern "C" {
uint3 threadIdx, blockIdx, blockDim, gridDim;
}

namespace {
enum State { ready, at_shuffle, at_barrier, finished };
enum Fault { none, divergent_shuffle, misaligned, out_of_bounds };
constexpr int most_threads = 1024, stack_bytes = 128 * 1024;

struct Fibre {
  void* resume[5];
  bool started;
  State state;
  int shuffles;
} fibres[most_threads];
alignas(64) char stacks[most_threads][stack_bytes];
unsigned long long offered[2][most_threads];
void* scheduler[5];
int running;
Fault fault;
void (*body)(const void*);
const void* body_arguments;

struct Range { const char *start, *end; } ranges[4096];
// The range that each page was last found in, since a kernel goes back and forth between several.
short guesses[1024];
int range_count;

// The built-in jumps skip the system call that swapcontext makes. Without noipa, callers would
// keep values in registers that other fibres overwrite.
[[gnu::noipa]] void jump(void** to) { __builtin_longjmp(to, 1); }

[[gnu::noipa]] void pause_thread(State state) {
  fibres[running].state = state;
  if (!__builtin_setjmp(fibres[running].resume)) jump(scheduler);
}

void fibre_main() {
  for (;;) {
    body(body_arguments);
    pause_thread(finished);
  }
}

[[gnu::noipa]] void resume_thread(int thread) {
  running = thread;
  threadIdx = {thread % blockDim.x, thread / blockDim.x, 0};
  if (__builtin_setjmp(scheduler)) return;
  if (fibres[running].started) jump(fibres[running].resume);
  fibres[running].started = true;
  static ucontext_t context;
  getcontext(&context);
  context.uc_stack.ss_sp = stacks[running];
  context.uc_stack.ss_size = stack_bytes;
  makecontext(&context, fibre_main, 0);
  setcontext(&context);
}

// Returns whether any of the warp's threads waits at a barrier.
bool run_warp(int first, int end) {
  for (;;) {
    int shuffling = 0, waiting = 0;
    for (int thread = first; thread < end; ++thread) {
      if (fibres[thread].state != finished) resume_thread(thread);
      shuffling += fibres[thread].state == at_shuffle;
      waiting += fibres[thread].state == at_barrier;
    }
    if (!shuffling) return waiting;
    if (shuffling != end - first) fault = divergent_shuffle;
  }
}
}  // namespace

extern "C" {
void __syncthreads() { pause_thread(at_barrier); }

unsigned long long exchange_in_warp(unsigned long long value, int lane) {
  unsigned long long* slots = offered[fibres[running].shuffles++ % 2];
  slots[running] = value;
  pause_thread(at_shuffle);
  return slots[running / 32 * 32 + lane];
}

unsigned vote_in_warp(bool vote) {
  static unsigned votes[2][most_threads / 32];
  unsigned& bits = votes[fibres[running].shuffles++ % 2][running / 32];
  bits = bits & ~(1u << running % 32) | unsigned(vote) << running % 32;
  pause_thread(at_shuffle);
  return bits;
}

void set_ranges(const Range* given, int count) {
  for (range_count = 0; range_count < count; ++range_count) ranges[range_count] = given[range_count];
  for (short& guess : guesses) guess = 0;
}

// Whether the bytes on both sides of each of the first ranges still hold this value.
bool are_guarded(int count, int guard_bytes, char poison) {
  char changed = 0;
  for (const Range* range = ranges; range < ranges + count; ++range)
    for (int i = 0; i < guard_bytes; ++i) changed |= range->start[i - guard_bytes] ^ poison | range->end[i] ^ poison;
  return !changed;
}

// Ends a thread that would fault on a card.
void check_access(const char* address, unsigned long size) {
  auto holds = [=](int i) { return address >= ranges[i].start && address + size <= ranges[i].end; };
  short& guess = guesses[(unsigned long)address / 4096 % 1024];
  for (int i = 0; i < range_count && !holds(guess); ++i) guess = i;
  if (holds(guess) && !((unsigned long)address & size - 1)) return;
  fault = holds(guess) ? misaligned : out_of_bounds;
  fibres[running].started = false;
  pause_thread(finished);
}

int run_grid(void (*thread)(const void*), const void* arguments, const unsigned* shape) {
  body = thread, body_arguments = arguments, fault = none;
  gridDim = {shape[0], shape[1], shape[2]}, blockDim = {shape[3], shape[4], 1};
  const int threads = blockDim.x * blockDim.y;
  for (unsigned block = 0; block < gridDim.x * gridDim.y * gridDim.z && !fault; ++block) {
    blockIdx = {block % gridDim.x, block / gridDim.x % gridDim.y, block / gridDim.x / gridDim.y};
    for (int i = 0; i < threads; ++i) fibres[i].state = ready, fibres[i].shuffles = 0;
    for (bool waiting = true; waiting;) {
      waiting = false;
      for (int first = 0; first < threads; first += 32)
        waiting |= run_warp(first, first + 32 < threads ? first + 32 : threads);
    }
  }
  return fault;
}
}
