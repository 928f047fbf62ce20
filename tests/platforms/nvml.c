/* A stand-in for libnvidia-ml.so.1, set up through variables:
 *   NVML_INIT  what nvmlInit returns
 *   NVML_CUDA  the driver's CUDA version, such as 12080
 *   NVML_GPUS  a capability per device, such as "70,80"; 0 is a device closed to this job,
 *              and 1 one that has fallen off the bus */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { success = 0, no_permission = 4, gpu_is_lost = 15 };

static long setting(const char* name, unsigned index) {
    const char* text = getenv(name);
    for (; text != NULL && index > 0; --index) {
        text = strchr(text, ',');
        text = text == NULL ? NULL : text + 1;
    }
    return text == NULL ? -1 : strtol(text, NULL, 10);
}

int nvmlInit_v2(void) {
    return getenv("NVML_INIT") == NULL ? success : (int)setting("NVML_INIT", 0);
}

int nvmlShutdown(void) {
    return success;
}

const char* nvmlErrorString(int status) {
    return status == 18            ? "Driver/library version mismatch"
           : status == gpu_is_lost ? "GPU is lost"
                                   : "Unknown Error";
}

int nvmlSystemGetDriverVersion(char* text, unsigned size) {
    snprintf(text, size, "570.86.15");
    return success;
}

int nvmlSystemGetCudaDriverVersion_v2(int* version) {
    *version = (int)setting("NVML_CUDA", 0);
    return success;
}

int nvmlDeviceGetCount_v2(unsigned* count) {
    for (*count = 0; setting("NVML_GPUS", *count) >= 0;) {
        ++*count;
    }
    return success;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, intptr_t* device) {
    *device = setting("NVML_GPUS", index);
    return *device == 0 ? no_permission : *device == 1 ? gpu_is_lost : success;
}

int nvmlDeviceGetCudaComputeCapability(intptr_t device, int* major, int* minor) {
    *major = (int)device / 10;
    *minor = (int)device % 10;
    return success;
}

int nvmlDeviceGetName(intptr_t device, char* text, unsigned size) {
    snprintf(text, size, "Stand-in %d", (int)device);
    return success;
}

int nvmlDeviceGetMemoryInfo(intptr_t device, unsigned long long* total_free_used) {
    total_free_used[0] = (unsigned long long)device << 29;
    return success;
}
