// As much of CANN's runtime as a self-test calls.
#pragma once

#include <cstddef>

// NOLINTBEGIN(readability-identifier-naming): the names are CANN's.
using aclrtStream = void*;
enum aclrtMemMallocPolicy { ACL_MEM_MALLOC_HUGE_FIRST };
enum aclrtMemcpyKind { ACL_MEMCPY_HOST_TO_DEVICE, ACL_MEMCPY_DEVICE_TO_HOST };

inline int aclInit(const char* /*configuration*/) { return 0; }
inline int aclrtSetDevice(int /*device*/) { return 0; }
inline int aclrtCreateStream(aclrtStream* /*stream*/) { return 0; }
inline int aclrtSynchronizeStream(aclrtStream /*stream*/) { return 0; }
int aclrtMalloc(void** pointer, size_t bytes, aclrtMemMallocPolicy policy);
int aclrtMemsetAsync(void* to, size_t room, int value, size_t bytes, aclrtStream stream);
int aclrtMemcpy(void* to, size_t room, const void* from, size_t bytes, aclrtMemcpyKind kind);
// NOLINTEND(readability-identifier-naming)
