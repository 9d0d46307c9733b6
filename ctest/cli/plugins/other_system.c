/* Preloaded, it makes this machine look like one with 64 KiB pages, and with a file system that has no locks. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier): for RTLD_NEXT */
#include <dlfcn.h>
#include <errno.h>
#include <sys/file.h>
#include <unistd.h>

int flock(int fd, int operation) {
  (void)fd, (void)operation;
  errno = ENOLCK;
  return -1;
}

long sysconf(int name) {
  long (*real)(int) = NULL;
  *(void**)&real = dlsym(RTLD_NEXT, "sysconf");
  return name == _SC_PAGESIZE ? 1L << 16 : real(name);
}
