// Runs one launch of KERNEL on the processor: a real thread for each of the GPU's, and real
// barriers. The GPU's memory is a file, and addresses are places in it. Each array of a job is
// copied to an allocation of exactly its size, so that the address sanitizer sees its ends.
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmath>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <thread>
#include <vector>

struct Barrier {
    pthread_barrier_t barrier;
    Barrier(int n) { pthread_barrier_init(&barrier, nullptr, n); }
    void wait() { pthread_barrier_wait(&barrier); }
};
struct Warp : Barrier {
    double passed[2][32];  // two in turn, so that an exchange takes one barrier
    Warp() : Barrier(32) {}
};
struct Block : Barrier {
    std::vector<double> shared;
    std::deque<Warp> warps;
    Block(int n, int n_bytes) : Barrier(n), shared(n_bytes / 8, NAN), warps(n / 32) {}
};
struct Index { unsigned x; };
Index gridDim;
thread_local Index threadIdx, blockIdx;
thread_local Block *block;
thread_local int turn;

#define __device__
#define __global__
#define __forceinline__ inline
#define __launch_bounds__(...)
void __syncthreads() { block->wait(); }
void __syncwarp() { block->warps[threadIdx.x / 32].wait(); }
void __threadfence() {}  // the atomic operations beside it are ordered here
#define __builtin_assume(condition) if (!(condition)) abort()
int __popc(unsigned bits) { return __builtin_popcount(bits); }
int __ffs(int bits) { return __builtin_ffs(bits); }
double __dmul_rn(double x, double y) { return x * y; }
unsigned long long atomicAdd(unsigned long long *x, unsigned long long y) {
    if (y) return __atomic_fetch_add(x, y, __ATOMIC_RELEASE);
    usleep(20);  // it waits for another block
    return __atomic_load_n(x, __ATOMIC_ACQUIRE);
}
void atomicAdd(double *x, double y) {
    double old = 0, sum = y;
    while (!__atomic_compare_exchange(x, &old, &sum, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
        sum = old + y;
    }
}
const double *exchanged(double x) {
    double *passed = block->warps[threadIdx.x / 32].passed[turn ^= 1];
    passed[threadIdx.x % 32] = x;
    __syncwarp();
    return passed;
}
double __shfl_xor_sync(unsigned, double x, int mask) { return exchanged(x)[threadIdx.x % 32 ^ mask]; }
unsigned __ballot_sync(unsigned, bool vote) {
    const double *votes = exchanged(vote);
    unsigned bits = 0;
    for (int lane = 0; lane < 32; lane++) bits |= unsigned(votes[lane]) << lane;
    return bits;
}

#include KERNEL

int main(int, char **argv) {
    const long long item_sizes[] = {ITEM_SIZES};
    const int file = open(argv[1], O_RDWR), n_threads = atoi(argv[4]), takes_all_blocks = atoi(argv[6]);
    char *memory = (char *)mmap(0, lseek(file, 0, SEEK_END), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    gridDim.x = atoi(argv[3]);
    Slice *first = (Slice *)(memory + atoll(argv[2]));
    std::vector<Slice> slices(first, first + (takes_all_blocks ? 1 : gridDim.x));
    std::deque<Job> jobs;
    struct Copy { char *home; std::vector<char> bytes; };
    std::deque<Copy> copies;
    for (Slice &slice : slices) {
        slice.job = &jobs.emplace_back(*(Job *)(memory + (size_t)slice.job));
        auto *array = (Array<char> *)slice.job;
        for (long long item_size : item_sizes) {
            char *home = memory + (size_t)array->at;
            copies.push_back({home, {home, home + array->rows * array->columns * item_size}});
            array++->at = copies.back().bytes.data();
        }
    }

    std::deque<Block> blocks;
    std::vector<std::thread> threads;
    for (unsigned b = 0; b < gridDim.x; b++) {
        Block *own = &blocks.emplace_back(n_threads, atoi(argv[5]));
        for (unsigned t = 0; t < (unsigned)n_threads; t++) {
            threads.emplace_back([&, own, b, t] {
                block = own, blockIdx.x = b, threadIdx.x = t;
                advance(slices.data());
            });
        }
        if (takes_all_blocks && b + 1 < gridDim.x) continue;  // only then must the blocks run at once
        for (std::thread &thread : threads) thread.join();
        threads.clear();
    }
    for (Copy &copy : copies) std::copy(copy.bytes.begin(), copy.bytes.end(), copy.home);
}
