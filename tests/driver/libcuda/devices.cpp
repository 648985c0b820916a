// Initialization, and what the devices say of themselves. Their limits are an H100's.

#include <cstdio>

#include "call.h"

void require_device(int device) { require(device >= 0 && device < state.devices, INVALID_DEVICE); }

static int attribute(int which, int device) {
    switch (which) {
        case 1:
        case 2:
        case 3: return 1024;  // Threads in a block, and along x and y.
        case 4: return 64;
        case 5: return INT32_MAX;  // Blocks along x, then y and z.
        case 6:
        case 7: return 65535;
        case 8: return 48 * 1024;  // Shared memory for a block, then with opt-in, then for an SM.
        case 97: return max_shared_bytes;
        case 81: return 228 * 1024;
        case 9:
        case 12:
        case 82: return 65536;  // Constant memory and registers.
        case 10: return 32;     // Warp size.
        case 13:
        case 36: return 1000000;     // Clocks, in kHz.
        case 16: return 4;           // SMs: few, so that grids sized by them stay quick.
        case 33: return device + 1;  // PCI bus.
        case 37: return 5120;        // Memory bus width.
        case 38: return 50 << 20;    // L2 cache.
        case 39: return 2048;        // Threads on an SM.
        case 40: return 3;           // Copy engines.
        case 75: return state.capability / 10;
        case 76: return state.capability % 10;
        case 106:
            return 32;  // Blocks on an SM.
        // Overlap, mapped memory, concurrent kernels, unified addresses, priorities, managed
        // memory, registering, and memory pools.
        case 15:
        case 19:
        case 31:
        case 41:
        case 78:
        case 83:
        case 89:
        case 99:
        case 115: return 1;
        default: require(which > 0, INVALID_VALUE, "no such attribute"); return 0;
    }
}

static void write_uuid(unsigned char* uuid, int device) {
    require_device(device);
    memset(&out(uuid), 0x5a, 15);
    uuid[15] = device;
}

ENTRY(cuInit, (unsigned flags), {
    require(flags == 0, INVALID_VALUE, "flags must be 0");
    require(state.devices > 0, NO_DEVICE);
    initialized = true;
})

ENTRY(cuDriverGetVersion, (int* version), { out(version) = state.version; })
ENTRY(cuDeviceGetCount, (int* count), { out(count) = state.devices; })
ENTRY(cuDeviceGetUuid, (unsigned char* uuid, int device), { write_uuid(uuid, device); })
ENTRY(cuDeviceGetUuid_v2, (unsigned char* uuid, int device), { write_uuid(uuid, device); })
ENTRY(cuProfilerStart, (), { current_context(); })
ENTRY(cuProfilerStop, (), { current_context(); })

ENTRY(cuDeviceGet, (int* device, int ordinal), {
    require_device(ordinal);
    out(device) = ordinal;
})

ENTRY(cuDeviceGetName, (char* name, int length, int device), {
    require_device(device);
    snprintf(&out(name), length, "streamplan test driver");
})

ENTRY(cuDeviceGetPCIBusId, (char* id, int length, int device), {
    require_device(device);
    snprintf(&out(id), length, "0000:%02x:00.0", device + 1);
})

ENTRY(cuDeviceGetAttribute, (int* value, int which, int device), {
    require_device(device);
    out(value) = attribute(which, device);
})

ENTRY(cuDeviceTotalMem_v2, (size_t* bytes, int device), {
    require_device(device);
    out(bytes) = state.device_bytes;
})
