/* The library that is preloaded to find where a project's program spends its time.

   In the build, with SCHEDTREE_BUILDING set, it has each compiler add line tables, which change no code.
   In the run, each sample is a line in SCHEDTREE_REPORT: for each frame of the stack, a tab, an address
   and the file that has it. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <link.h>
#include <regex.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { MOST_FRAMES = 64, OWN_FRAMES = 2, PERIOD_NS = 1000000, OWN_FILES = 500 };
static const char COMPILERS[] = "(^|[/-])(cc|c\\+\\+|gcc|g\\+\\+|clang|clang\\+\\+|icx|icpx)(-[0-9.]+)?$";
static int report, (*thread_number)(void);
static char program[4096];

/* The first thread of an OpenMP team stands for all, so that the samples follow the clock. */
static void sample(int signal)
{
  void *frames[MOST_FRAMES];
  char line[16384];
  int error = errno, length = 0, count = thread_number && thread_number() ? 0 : backtrace(frames, MOST_FRAMES);
  for (int at = OWN_FRAMES; at < count && length < (int)(sizeof line - sizeof program - 32); at++) {
    char *address = (char *)frames[at] - (at > OWN_FRAMES); /* a return address is after its call */
    struct link_map *module;
    Dl_info unused;
    if (dladdr1(address, &unused, (void **)&module, RTLD_DL_LINKMAP))
      length += sprintf(line + length, "\t%lx %s", (long)(address - module->l_addr), *module->l_name ? module->l_name : program);
  }
  line[length++] = '\n';
  if (count && write(report, line, length) < 0)
    _exit(2);
  errno = error;
}

static void add_line_tables(int count, char **words)
{
  regex_t compilers;
  if (count < 2 || !strncmp(words[1], "-cc1", 4) || !strcmp(words[count - 1], "-g1") ||
      regcomp(&compilers, COMPILERS, REG_EXTENDED | REG_NOSUB) || regexec(&compilers, words[0], 0, 0, 0))
    return;
  char **more = memcpy(calloc(count + 2, sizeof *words), words, count * sizeof *words);
  more[count] = "-g1";
  execv(program, more);
}

__attribute__((constructor)) static void start(int count, char **words)
{
  if (readlink("/proc/self/exe", program, sizeof program - 1) < 0)
    return;
  if (getenv("SCHEDTREE_BUILDING"))
    return add_line_tables(count, words);
  void *frame;
  timer_t timer;
  int file = open(getenv("SCHEDTREE_REPORT"), O_WRONLY | O_APPEND);
  report = fcntl(file, F_DUPFD_CLOEXEC, OWN_FILES);
  close(file);
  thread_number = dlsym(RTLD_DEFAULT, "omp_get_thread_num");
  backtrace(&frame, 1); /* the first call loads a library, which a signal handler must not */
  sigaction(SIGPROF, &(struct sigaction){.sa_handler = sample, .sa_flags = SA_RESTART}, 0);
  /* Unlike setitimer's, this timer does not outlive an exec, where it would kill the new program. */
  if (!timer_create(CLOCK_PROCESS_CPUTIME_ID, &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGPROF}, &timer))
    timer_settime(timer, 0, &(struct itimerspec){{0, PERIOD_NS}, {0, PERIOD_NS}}, 0);
}
