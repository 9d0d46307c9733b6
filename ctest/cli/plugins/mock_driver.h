/* What mock_driver.c gives a plugin in place of a kernel launch. */
#ifndef MOCK_DRIVER_H
#define MOCK_DRIVER_H

#include <stdint.h>

/* Queues to[i] = -from[i], on addresses of the device. */
void mock_negate(void* stream, float* to, const float* from, int64_t count);

/* Queues *to -= *from. */
void mock_subtract(void* stream, float* to, const float* from);

#endif
