// A stand-in for NVIDIA's driver, libcuda.so.1. Its memory is the computer's, and a launch only
// writes its own settings to the address that is its argument. All other calls just succeed.
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

typedef struct { int id, pad, value; char rest[60]; } Attribute;
typedef struct { unsigned grid[3], block[3], n_bytes; void *stream; Attribute *attributes; unsigned n; } Config;
static __thread void *context;
static int thing;

int succeed(void) { return 0; }
int cuDriverGetVersion(int *version) { return *version = 13000, 0; }
int cuDeviceGetCount(int *count) { return *count = 1, 0; }
int cuDeviceGet(int *device) { return *device = 0; }
int cuCtxGetDevice(int *device) { return *device = 0; }
int cuDeviceGetAttribute(int *value, int which) { // 16 counts multiprocessors, 75 and 76 say sm_90
    return *value = which == 16 ? 132 : which == 75 ? 9 : which == 76 ? 0 : 1, 0;
}
int cuOccupancyMaxActiveBlocksPerMultiprocessor(int *count) { return *count = 1, 0; }
int cuMemGetInfo(size_t *free, size_t *total) { return *free = *total = 1000000, 0; }
int cuCtxSetCurrent(void *next) { return context = next, 0; }
int cuCtxGetCurrent(void **current) { return *current = context, 0; }
int cuDevicePrimaryCtxRetain(void **handle) { return *handle = &thing, 0; }
int cuStreamCreateWithPriority(void **handle) { return *handle = &thing, 0; }
int cuStreamIsCapturing(void *stream, int *status) { return *status = 0; }
int cuDeviceGetMemPool(void **handle) { return *handle = &thing, 0; }
int cuLibraryLoadData(void **handle) { return *handle = &thing, 0; }
int cuLibraryGetKernel(void **handle) { return *handle = &thing, 0; }
int cuMemAllocFromPoolAsync(void **address, size_t n) { return *address = malloc(n), !context; }
int cuMemcpyAsync(void *to, void *from, size_t n) { return memcpy(to, from, n), !context; }
int cuLaunchKernelEx(Config *config, void *kernel, int64_t ***arguments) {
    int64_t *out = *arguments[0];
    out[0] = config->grid[0], out[1] = config->block[0], out[2] = config->n_bytes, out[3] = 0;
    for (unsigned k = 0; k < config->n; k++) { // the attribute 2 asks for a cooperative launch
        if (config->attributes[k].id == 2) out[3] = config->attributes[k].value;
    }
    return !context || !kernel;
}
int cuGetProcAddress_v2(const char *name, void **function) {
    *function = dlsym(dlopen("libcuda.so.1", RTLD_NOW), name);
    return *function = *function ? *function : (void *)succeed, 0;
}
