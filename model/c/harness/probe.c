/* The library that is preloaded into a project's own program, where it counts and times the calls of a region.

   Instrumented code asks getenv for "schedtree probe" and gets the address of `probe`. So the project links
   nothing new, and without this library it runs as it did.

   SCHEDTREE_REPORT names a file that gets a line for each finding, led by a keyword. SCHEDTREE_COUNTERS names
   a file that is mapped as `struct counters`, so that it survives any exit and sums over all processes. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* probes.py has the same lists. */
enum request { LOADED, ENTER, LEAVE, FALLBACK, SIZE, ALLOCATE, IS_CHILD, KEEP, KEEP_INTEGER, IGNORE, LANDMARK };
enum { ORIGINAL = 0, SIZES = -1 };
static struct counters { int64_t calls, fallbacks, wall_ns, cpu_ns, threads, has_stopped; } *counters;

enum { ALWAYS_TIMED = 1000, SHORT_NS = 20000, ONE_IN = 32, OWN_FILES = 500 };
#define ADD(counter, value) __atomic_add_fetch(&counters->counter, value, __ATOMIC_RELAXED)

static int report = -1, is_child, records_sizes;
static int64_t last_call, next_sample = 1;
static int (*thread_number)(void), (*most_threads)(void);
static __thread struct { int depth, weight, has_fallen_back; int64_t wall, cpu; } call;

static char *variable(const char *name)
{
  size_t length = strlen(name);
  for (char **entry = environ; entry && *entry; entry++)
    if (!strncmp(*entry, name, length) && (*entry)[length] == '=')
      return *entry + length + 1;
  return 0;
}

static long setting(const char *name)
{
  return variable(name) ? atol(variable(name)) : 0;
}

/* It does not allocate, since the heap is among what is compared. */
static void say(const char *format, ...)
{
  char line[512];
  va_list values;
  va_start(values, format);
  int length = vsnprintf(line, sizeof line, format, values);
  va_end(values);
  if (write(report, line, length < (int)sizeof line ? length : (int)sizeof line - 1) < 0)
    _exit(2);
}

static int64_t now(clockid_t clock)
{
  struct timespec time;
  clock_gettime(clock, &time);
  return time.tv_sec * 1000000000ll + time.tv_nsec;
}

/* Return 1 in a child that is to report the sizes. Computing one can fault where the region would not need it. */
static int fork_for_sizes(int64_t number)
{
  say("call %d.%lld\n", getpid(), (long long)number);
  pid_t child = fork();
  if (child > 0)
    while (waitpid(child, 0, 0) < 0 && errno == EINTR)
      ;
  return is_child = child == 0;
}

#ifdef COMPARE
#include "forks.h"
#endif

static void load(const char *stamp, long has_openmp)
{
  if (!counters) {
    int file = open(variable("SCHEDTREE_COUNTERS"), O_RDWR);
    counters = mmap(0, sizeof *counters, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    file = open(variable("SCHEDTREE_REPORT"), O_WRONLY | O_APPEND);
    report = fcntl(file, F_DUPFD_CLOEXEC, OWN_FILES);
    close(file);
    last_call = setting("SCHEDTREE_LAST_CALL");
    records_sizes = setting("SCHEDTREE_SIZES");
    thread_number = dlsym(RTLD_DEFAULT, "omp_get_thread_num");
    most_threads = dlsym(RTLD_DEFAULT, "omp_get_max_threads");
  }
  say("loaded %s %ld\n", stamp, has_openmp);
}

/* Return the version to run. Of an OpenMP team only the first thread counts, and of a recursion the outermost call. */
static int enter(const char *frame, int is_chosen)
{
  if (call.depth++ || is_child || (thread_number && thread_number()))
    return ORIGINAL;
  static int64_t chosen_calls;
  static uint32_t random = 1;
  int64_t number = ADD(calls, 1);
  if (is_chosen && records_sizes && ++chosen_calls >= next_sample) {
    next_sample += 1 + next_sample / 2;
    if (fork_for_sizes(chosen_calls))
      return SIZES;
#ifdef COMPARE
    int version = compare_versions(frame, chosen_calls);
    if (is_child)
      return version;
#endif
  }
  if (number <= ALWAYS_TIMED && most_threads && most_threads() > counters->threads)
    counters->threads = most_threads();
  /* Reading the clocks would slow a program with many short calls down, so a random few stand for all. */
  random = random * 1664525 + 1013904223;
  int is_short = number > ALWAYS_TIMED && counters->wall_ns < SHORT_NS * number;
  call.weight = !is_short ? 1 : (random >> 16) % ONE_IN ? 0 : ONE_IN;
  call.has_fallen_back = 0;
  if (call.weight) {
    int64_t before = now(CLOCK_THREAD_CPUTIME_ID);
    call.cpu = 2 * now(CLOCK_THREAD_CPUTIME_ID) - before; /* less what reading this clock takes */
    call.wall = now(CLOCK_MONOTONIC);
  }
  return ORIGINAL;
}

static void leave(void)
{
  if (--call.depth)
    return;
#ifdef COMPARE
  if (results >= 0)
    send_results();
#endif
  if (is_child)
    _exit(0);
  if (thread_number && thread_number())
    return;
  if (call.weight) {
    ADD(wall_ns, call.weight * (now(CLOCK_MONOTONIC) - call.wall));
    ADD(cpu_ns, call.weight * (now(CLOCK_THREAD_CPUTIME_ID) - call.cpu));
  }
  if (call.has_fallen_back)
    ADD(fallbacks, 1);
  if (last_call && counters->calls >= last_call) {
    counters->has_stopped = 1;
    kill(0, SIGKILL); /* the command has a process group of its own */
  }
}

static long probe(int request, const char *name, const char *address, long number)
{
  int error = errno;
  long answer = 0;
  if (request == LOADED)
    load(name, number);
  else if (request == ENTER)
    answer = enter(address, number);
  else if (request == LEAVE)
    leave();
  else if (request == FALLBACK)
    call.has_fallen_back = 1;
  else if (request == SIZE)
    say("size %d.%s %ld\n", getppid(), name, number);
#ifdef COMPARE
  if (request == FALLBACK && results >= 0)
    give_up("fallback");
  else if (request == ALLOCATE)
    answer = (long)(address ? realloc((void *)address, number) : allocate(&other_arena, number, 0));
  else if (request == IS_CHILD)
    answer = results >= 0 && call.depth == 1;
  else if (request > IS_CHILD && results >= 0)
    note_variable(request, name, address, number, error);
#endif
  errno = error;
  return answer;
}

char *getenv(const char *name)
{
  return strcmp(name, "schedtree probe") ? variable(name) : (char *)probe;
}
