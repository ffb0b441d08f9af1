// As much of CUDA, Thrust and cuRAND as brian2cuda's code needs, on the CPU. See cuda_on_cpu.py.
#pragma once
#include <algorithm>
#include <cassert>
#include <cmath>
#include <condition_variable>
#include <cstdio>
#include <cstring>
#include <functional>
#include <map>
#include <math.h>
#include <numeric>
#include <random>
#include <sanitizer/asan_interface.h>
#include <thread>
#include <vector>

// brian2cuda leaves much of its memory to the end of the process.
extern "C" const char* __asan_default_options() { return "detect_leaks=0:print_legend=0"; }

#define __global__
#define __device__
#define __host__
#define __CUDA_ARCH__ 900
#define CURAND_RNG_PSEUDO_DEFAULT 0

namespace gpu {
const int max_threads = 5;  // in a block: few, so that small groups need several blocks
std::map<const char*, size_t> allocations;
bool has_shut_down = false;
long n_resizes = 0;

inline void require(bool holds, const char* fault) {
    if (!holds) fprintf(stderr, "%s\n", fault), abort();
}
inline bool owns(const void* address) {
    auto block = allocations.upper_bound((const char*)address);
    return block != allocations.begin() && (--block, address <= block->first + block->second);
}
inline void* allocate(size_t size) {
    char* block = (char*)memset(malloc(size), 0xff, size);  // NaN or -1, until it is written
    allocations[block] = size;
    return block;
}
inline void release(void* block) {
    require(!has_shut_down, "driver shutting down");
    require(!block || allocations.erase((char*)block), "invalid device pointer");
    free(block);
}
template <class T> struct Allocator {
    using value_type = T;
    T* allocate(size_t n) { return (T*)gpu::allocate(n * sizeof(T)); }
    void deallocate(T* block, size_t) { release(block); }
    bool operator==(const Allocator&) const { return true; }
    bool operator!=(const Allocator&) const { return false; }
};
}  // namespace gpu

// Kernels. A block's threads take turns, the last one first, and change only at a barrier.
struct Index { int x; };
thread_local Index threadIdx;
Index blockIdx, blockDim;

namespace gpu {
std::function<void()> kernel;
std::vector<std::thread> helpers;
std::mutex turn;
std::condition_variable_any barrier;
int n_unstarted, n_running, n_waiting, n_barriers;

inline void pass_barrier_if_full() {
    if (n_waiting && n_waiting == n_running) n_waiting = 0, n_barriers++, barrier.notify_all();
}
inline void run_threads() {
    const std::lock_guard<std::mutex> own(turn);
    while (n_unstarted) threadIdx.x = --n_unstarted, kernel(), n_running--, pass_barrier_if_full();
}
template <class T> void check_argument(T) {}
template <class T> void check_argument(T* array) {  // one that was freed may pass, if it is not used
    require(!array || owns(array) || __asan_address_is_poisoned(array), "host pointer");
}

template <class... Parameters> auto launch(void (*code)(Parameters...), int n_blocks, int n, int = 0) {
    require(n_blocks > 0 && 0 < n && n <= max_threads, "invalid configuration argument");
    return [=](Parameters... arguments) {
        (check_argument(arguments), ...);
        kernel = [&] { code(arguments...); };
        for (blockIdx.x = 0, blockDim.x = n; blockIdx.x < n_blocks; blockIdx.x++) {
            n_unstarted = n_running = n;
            run_threads();
            for (std::thread& helper : helpers) helper.join();
            helpers.clear();
        }
    };
}
}  // namespace gpu

inline void __syncthreads() {
    using namespace gpu;
    const int n_passed = n_barriers;
    n_waiting++, pass_barrier_if_full();
    if (n_unstarted) helpers.emplace_back(run_threads);
    barrier.wait(turn, [&] { return n_barriers != n_passed; });
}
inline void __threadfence() {}
template <class T> T atomicAdd(T* at, T step) { const T old = *at; *at += step; return old; }
template <class T, class U, class V> T atomicCAS(T* at, U expected, V value) {
    const T old = *at;
    if (old == (T)expected) *at = value;
    return old;
}
#define __float_as_int(x) __builtin_bit_cast(int, x)
#define __int_as_float(x) __builtin_bit_cast(float, x)
#define __double_as_longlong(x) __builtin_bit_cast(long long, x)
#define __longlong_as_double(x) __builtin_bit_cast(double, x)

// The runtime. A fault ends the program at once, so every call returns success.
typedef enum cudaError { cudaSuccess } cudaError_t;
enum { cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost, cudaMemcpyDeviceToDevice, cudaMemcpyDefault };
enum { cudaLimitMallocHeapSize };
struct cudaDeviceProp {
    int multiProcessorCount = 2, maxThreadsPerBlock = gpu::max_threads, warpSize = 1;
    int maxThreadsPerMultiProcessor = gpu::max_threads, sharedMemPerBlock = 1 << 16;
};
struct cudaFuncAttributes {
    int maxThreadsPerBlock = gpu::max_threads;
    int numRegs, sharedSizeBytes, localSizeBytes, constSizeBytes;
};
#define CALL(declaration, ...) inline cudaError declaration { __VA_ARGS__; return cudaSuccess; }
CALL(cudaSetDevice(int), atexit([] { gpu::has_shut_down = true; }))
CALL(cudaGetDeviceProperties(...))
CALL(cudaFuncGetAttributes(...))
CALL(cudaDeviceSetLimit(...))
CALL(cudaDeviceSynchronize())
CALL(cudaGetLastError())
CALL(cudaProfilerStop(), printf("%ld resizes\n", gpu::n_resizes))
CALL(cudaMemGetInfo(size_t* available, size_t* total), *available = *total = 1 << 30)
CALL(cudaOccupancyMaxPotentialBlockSize(int*, int* n, ...), *n = gpu::max_threads)
template <class F> CALL(cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* n_blocks, F, int n, int),
                        gpu::require(n > 0, "invalid block size"), *n_blocks = 1)
CALL(cudaMalloc(void** block, size_t size), *block = gpu::allocate(size))
CALL(cudaFree(void* block), gpu::release(block))
CALL(cudaMemset(void* to, int byte, size_t size),
     gpu::require(gpu::owns(to), "host pointer"), memset(to, byte, size))
template <class T> CALL(cudaMemcpyToSymbol(T& to, const void* from, size_t size), memcpy(&to, from, size))
CALL(cudaMemcpy(void* to, const void* from, size_t size, int kind),
     const bool in = gpu::owns(to), out = gpu::owns(from),
     fits[] = {in && !out, out && !in, in && out, in || out};
     gpu::require(!size || fits[kind], "invalid copy direction"), memcpy(to, from, size))
inline const char* cudaGetErrorString(cudaError) { return ""; }

// cuRAND. Its numbers are not those of the real one.
typedef std::mt19937_64 curandState, *curandGenerator_t;
enum curandStatus_t { CURAND_STATUS_SUCCESS };
inline const char* _curandGetErrorEnum(curandStatus_t) { return ""; }
inline void curand_init(long seed, long sequence, long, curandState* state) { state->seed(seed + (sequence << 32)); }
inline double curand_uniform_double(curandState* state) { return std::uniform_real_distribution()(*state); }
inline double curand_normal_double(curandState* state) { return std::normal_distribution()(*state); }
inline unsigned curand_poisson(curandState* state, double mean) { return std::poisson_distribution(mean)(*state); }
CALL(curandCreateGenerator(curandState** state, int), *state = new curandState)
CALL(curandDestroyGenerator(curandState* state), delete state)
CALL(curandSetPseudoRandomGeneratorSeed(curandState* state, long seed), state->seed(~seed))
CALL(curandSetGeneratorOffset(...))
CALL(curandGenerateUniformDouble(curandState* state, double* to, size_t n),
     while (n--) *to++ = curand_uniform_double(state))
CALL(curandGenerateNormalDouble(curandState* state, double* to, size_t n, ...),
     while (n--) *to++ = curand_normal_double(state))
CALL(curandGeneratePoisson(curandState* state, unsigned* to, size_t n, double mean),
     while (n--) *to++ = curand_poisson(state, mean))

namespace thrust {
using std::pair;
template <class T, class Base> struct vector : Base {
    using Base::Base;
    template <class Other> void operator=(const Other& other) { this->assign(other.begin(), other.end()); }
    T& operator[](size_t k) { return this->data()[k]; }
    void resize(size_t n) { gpu::n_resizes++, Base::resize(n); }
};
template <class T> using host_vector = vector<T, std::vector<T>>;
template <class T> using device_vector = vector<T, std::vector<T, gpu::Allocator<T>>>;
template <class T> T* raw_pointer_cast(T* pointer) { return pointer; }
template <class I> void sequence(I start, I stop) { std::iota(start, stop, 0); }
template <class I> void sort_by_key(I key, I stop, I value) {
    std::multimap<int, int> sorted;
    for (int k = 0; k < stop - key; k++) sorted.emplace(key[k], value[k]);
    for (const auto& entry : sorted) *key++ = entry.first, *value++ = entry.second;
}
template <class I> pair<I, I> unique_by_key(I key, I stop, I value) {
    int n = 0;
    for (int k = 0; k < stop - key; k++)
        if (!n || key[k] != key[n - 1]) key[n] = key[k], value[n++] = value[k];
    return {key + n, value + n};
}
}  // namespace thrust
