// Preloaded into a process, it records what is done to the files below $DISK_ROOT in $DISK_TRACE, and can fail it.
//
// $DISK_FAULT is read at each call, so the process can change it as it goes:
//   write N, sync N   the Nth such call below this root fails with EIO
//   full N            from the Nth write on, no file can grow
//   dead              every call fails, so that closing a journal leaves its files as a kill does
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

// Held over a call and its record, so that the trace has the calls of all threads in their true order.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char counted_root[PATH_MAX];
static long writes, syncs;

// Takes the lock if the path is watched. A -shm is not: SQLite makes it anew after a crash.
static int enter(const char *path) {
  const char *root = getenv("DISK_ROOT");
  if (!root || strncmp(path, root, strlen(root)) || strstr(path, "-shm")) return 0;
  pthread_mutex_lock(&lock);
  if (strcmp(root, counted_root)) {
    snprintf(counted_root, PATH_MAX, "%s", root);
    writes = syncs = 0;
  }
  return 1;
}

static int enter_descriptor(int fd, char *path) {
  char link[32];
  snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
  ssize_t length = readlink(link, path, PATH_MAX - 1);
  path[length < 0 ? 0 : length] = 0;
  return enter(path);
}

// Records a call that succeeded, as a line of JSON and then the bytes that it wrote.
static long leave(long result, const char *call, const char *path, long offset, const void *bytes) {
  int error = errno;
  if (result >= 0) {
    char line[PATH_MAX + 128];
    long length = bytes ? result : 0;
    const char *format = "{\"call\":\"%s\",\"path\":\".%s\",\"offset\":%ld,\"length\":%ld}\n";
    int size = snprintf(line, sizeof line, format, call, path + strlen(counted_root), offset, length);
    struct iovec parts[] = {{line, size}, {(void *)bytes, length}};
    int trace = openat(AT_FDCWD, getenv("DISK_TRACE"), O_WRONLY | O_APPEND | O_CREAT, 0600);
    if (writev(trace, parts, 2) != size + length) abort();
    close(trace);
  }
  pthread_mutex_unlock(&lock);
  errno = error;
  return result;
}

static int refuse(int error, const char *call, const char *path) {
  leave(0, call, path, 0, NULL);
  errno = error;
  return -1;
}

// The number after this kind of fault, or -1 if it is not the one that is set.
static long fault(const char *kind) {
  const char *set = getenv("DISK_FAULT");
  return set && !strncmp(set, kind, strlen(kind)) ? atol(set + strlen(kind)) : -1;
}

static int is_dead(void) { return fault("dead") == 0; }

static int grows(int fd, off64_t end) {
  struct stat file;
  return fstat(fd, &file) == 0 && end > file.st_size;
}

ssize_t pwrite64(int fd, const void *bytes, size_t length, off64_t offset) {
  char path[PATH_MAX];
  if (!enter_descriptor(fd, path)) return syscall(SYS_pwrite64, fd, bytes, length, offset);
  if (is_dead() || ++writes == fault("write")) return refuse(EIO, "refused", path);
  if (fault("full") > 0 && writes >= fault("full") && grows(fd, offset + length)) return refuse(ENOSPC, "refused", path);
  return leave(syscall(SYS_pwrite64, fd, bytes, length, offset), "write", path, offset, bytes);
}

ssize_t pwrite(int fd, const void *bytes, size_t length, off_t offset) { return pwrite64(fd, bytes, length, offset); }

// The real disk is not waited for: only the trace says what was synced.
int fsync(int fd) {
  char path[PATH_MAX];
  if (!enter_descriptor(fd, path)) return syscall(SYS_fsync, fd);
  if (is_dead()) return refuse(EIO, "refused", path);
  if (++syncs == fault("sync")) return refuse(EIO, "failed-sync", path);
  return leave(0, "sync", path, 0, NULL);
}

int fdatasync(int fd) { return fsync(fd); }

int ftruncate64(int fd, off64_t size) {
  char path[PATH_MAX];
  if (!enter_descriptor(fd, path)) return syscall(SYS_ftruncate, fd, size);
  if (is_dead()) return refuse(EIO, "refused", path);
  return leave(syscall(SYS_ftruncate, fd, size), "truncate", path, size, NULL);
}

int ftruncate(int fd, off_t size) { return ftruncate64(fd, size); }

int unlink(const char *path) {
  if (!enter(path)) return unlinkat(AT_FDCWD, path, 0);
  if (is_dead()) return refuse(EIO, "refused", path);
  return leave(unlinkat(AT_FDCWD, path, 0), "unlink", path, 0, NULL);
}

int open64(const char *path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  int mode = va_arg(rest, int);
  va_end(rest);
  if (!(flags & O_CREAT) || !enter(path)) return openat(AT_FDCWD, path, flags, mode);
  return leave(openat(AT_FDCWD, path, flags, mode), "create", path, 0, NULL);
}

// Which of the two Node calls depends on how it was built.
int open(const char *path, int flags, ...) __attribute__((alias("open64")));

int mkdir(const char *path, mode_t mode) {
  if (!enter(path)) return mkdirat(AT_FDCWD, path, mode);
  return leave(mkdirat(AT_FDCWD, path, mode), "mkdir", path, 0, NULL);
}
