/* Part of probe.c: runs two versions of a region in copies of the process, and compares all that they leave behind.

   Each child sends its memory through a pipe, as a row of pieces. This process still has the memory as it was
   before. It runs the program's parallel loops on one thread, since OpenMP's threads would not survive a fork. */
#include <dirent.h>
#include <link.h>
#include <malloc.h>
#include <pthread.h>
#include <sched.h>

enum { MOST_SPANS = 65536, CHUNK = 1 << 16, THREAD_BYTES = 2560, PATIENT_NS = 2000000000 };

struct span { const char *start, *end; };
struct piece {
  const char *before; /* where this process has it, or 0 */
  long bytes;         /* -1 ends the row */
  enum { MEMORY, INTEGERS, TEXT, POINTER, GIVEN_UP } kind;
  char name[64];
};

static int results = -1, output; /* in a child: its pipe, and the file that gets all that it prints */
static struct span mappings[MOST_SPANS], holes[MOST_SPANS];
static int mapping_count, hole_count;
static void give_up(const char *why);

#include "arenas.h"

static int transfer(int file, const void *data, long bytes, int is_reading)
{
  for (long done = 0, count; done < bytes; done += count > 0 ? count : 0) {
    count = is_reading ? read(file, (char *)data + done, bytes - done) : write(file, (char *)data + done, bytes - done);
    if (count == 0 || (count < 0 && errno != EINTR))
      return 0;
  }
  return 1;
}

static void send_piece(int kind, const char *name, const char *before, const void *data, long bytes)
{
  struct piece piece = {before, bytes, kind};
  strncpy(piece.name, name, sizeof piece.name - 1);
  if (!transfer(results, &piece, sizeof piece, 0) || !transfer(results, data, bytes, 0))
    _exit(1);
}

static void give_up(const char *why)
{
  send_piece(GIVEN_UP, why, 0, 0, 0);
  _exit(0);
}

static void leave_out(const void *start, size_t bytes)
{
  if (hole_count == MOST_SPANS)
    give_up("mappings");
  holes[hole_count++] = (struct span){start, (char *)start + bytes};
}

static void note_variable(int request, const char *name, const char *address, long bytes, int error)
{
  if (request == IGNORE)
    leave_out(address, bytes);
  else if (request == LANDMARK)
    send_piece(POINTER, name, address, 0, 0);
  else if (address)
    send_piece(request == KEEP ? MEMORY : INTEGERS, name, address, address, bytes);
  else /* errno. Starting threads can set it too, but never to what a mathematical function sets. */
    send_piece(TEXT, name, 0, &error, error == EDOM || error == ERANGE ? sizeof error : 0);
}

static int leave_out_library(struct dl_phdr_info *module, size_t size, void *unused)
{
  static const char *const names[] = {"libc.so", "libm.so", "libpthread.so", "libgcc_s.so", "schedtree-probe", 0};
  if (!has_name(module, names) && !has_name(module, RUNTIMES))
    return 0;
  for (const ElfW(Phdr) *part = module->dlpi_phdr; part < module->dlpi_phdr + module->dlpi_phnum; part++)
    if (part->p_type == PT_LOAD)
      leave_out((char *)module->dlpi_addr + part->p_vaddr, part->p_memsz);
    else if (part->p_type == PT_TLS && module->dlpi_tls_data)
      leave_out(module->dlpi_tls_data, part->p_memsz);
  return 0;
}

/* The region's own frame has the compiler's spills, so its variables are sent by name. */
static void find_memory(const char *frame)
{
  char line[4200], access[5], *start, *end;
  FILE *maps = fopen("/proc/self/maps", "r");
  while (maps && fgets(line, sizeof line, maps))
    if (sscanf(line, "%p-%p %4s", &start, &end, access) == 3 && access[1] == 'w' && start != (char *)counters) {
      if (mapping_count == MOST_SPANS)
        give_up("mappings");
      mappings[mapping_count++] = (struct span){start, end};
      if (access[3] == 's') { /* the child must not write to what others see */
        void *copy = mmap(0, end - start, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (copy == MAP_FAILED)
          give_up("memory");
        mremap(memcpy(copy, start, end - start), end - start, end - start, MREMAP_MAYMOVE | MREMAP_FIXED, start);
      }
    }
  pthread_attr_t thread;
  size_t bytes;
  if (!maps || pthread_getattr_np(pthread_self(), &thread) || pthread_attr_getstack(&thread, (void **)&start, &bytes) ||
      frame < start || frame > start + bytes)
    give_up("stack");
  leave_out(start, frame - start);
  char *self = (char *)pthread_self(); /* the library's record of a thread is at the end of its stack, but for the first */
  leave_out(self, start <= self && self < start + bytes ? start + bytes - self : THREAD_BYTES);
  leave_out(own_arena.start, ARENA_BYTES);
  leave_out(other_arena.start, ARENA_BYTES);
  dl_iterate_phdr(leave_out_library, 0);
}

/* Files that are read get a position of their own. What is written to any other goes to `output`. */
static void separate_files(void)
{
  char path[64];
  DIR *files = opendir("/proc/self/fd");
  output = memfd_create("output", 0);
  for (struct dirent *entry; files && (entry = readdir(files));) {
    int file = atoi(entry->d_name);
    if (entry->d_name[0] == '.' || file == dirfd(files) || file == output || file == results || file == report)
      continue;
    off_t position = lseek(file, 0, SEEK_CUR);
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    if ((fcntl(file, F_GETFL) & O_ACCMODE) == O_RDONLY && position >= 0) {
      int again = open(path, O_RDONLY);
      lseek(again, position, SEEK_SET);
      dup2(again, file);
      close(again);
    } else
      dup2(output, file);
  }
  if (!files || output < 0)
    give_up("memory");
  closedir(files);
}

static void nothing(void *unused) {}

/* Return 0 in the child. */
static pid_t start_version(const char *frame, int *channel)
{
  int ends[2];
  pid_t child = pipe(ends) ? -1 : fork();
  if (child < 0)
    say("failed %d 0 memory\n", getpid()), _exit(2);
  close(ends[child != 0]);
  *channel = ends[0];
  if (child)
    return child;
  is_child = is_preparing = 1;
  results = fcntl(ends[1], F_DUPFD, OWN_FILES);
  close(ends[1]);
  find_memory(frame);
  separate_files();
  void (*allow_levels)(int) = dlsym(RTLD_DEFAULT, "omp_set_max_active_levels");
  void (*parallel)(void (*)(void *), void *, unsigned, unsigned) = dlsym(RTLD_DEFAULT, "GOMP_parallel");
  if (allow_levels && parallel) { /* what starting the threads allocates is not the region's */
    allow_levels(1);
    parallel(nothing, 0, 0, 0);
  }
  is_preparing = 0;
  return 0;
}

static void send_without_holes(const char *start, const char *end, int from)
{
  for (; from < hole_count && start < end; from++)
    if (holes[from].start < end && start < holes[from].end) {
      send_without_holes(start, holes[from].start, from + 1);
      start = holes[from].end;
    }
  if (start < end)
    send_piece(MEMORY, "", start, start, end - start);
}

static void send_results(void)
{
  fflush(0);
  long printed = lseek(output, 0, SEEK_END);
  send_piece(TEXT, "what it prints", 0, mmap(0, printed, PROT_READ, MAP_PRIVATE, output, 0), printed);
  send_piece(MEMORY, "memory that it allocates", 0, own_arena.start, own_arena.used);
  for (int at = 0; at < mapping_count; at++)
    send_without_holes(mappings[at].start, mappings[at].end, 0);
  send_piece(MEMORY, "", 0, 0, -1);
}

static struct tally { long changed, not_finite, rounded, differing; } tally;
static int real_bytes, may_round; /* the size of the reals that the region writes, or 0 */

static double real_at(const char *data)
{
  double wide;
  float narrow;
  return real_bytes == 8 ? *(double *)memcpy(&wide, data, 8) : *(float *)memcpy(&narrow, data, 4);
}

/* Only the NaN that arithmetic makes, with either sign: other patterns may be integers. */
static int is_nan(const char *data)
{
  uint64_t bits = 0;
  memcpy(&bits, data, real_bytes);
  return real_bytes == 8 ? bits << 1 == 0xFFF0000000000000 : (uint32_t)bits << 1 == 0xFF800000;
}

static int reals_agree(const char *old, const char *new)
{
  double a = real_at(old), b = real_at(new);
  if (is_nan(old) && is_nan(new))
    return 1;
  int is_normal = real_bytes == 8 ? __builtin_isnormal(a) : __builtin_isnormal((float)a);
  int is_close = may_round && is_normal && __builtin_fabs(a - b) <= (real_bytes == 8 ? 1.5e-8 : 3.5e-4) * __builtin_fabs(a);
  tally.rounded += is_close;
  return is_close;
}

static struct piece landmarks[256];
static int landmark_count;

static void say_difference(const struct piece *piece, long offset, const char *old, const char *new, int bytes)
{
  const struct piece *nearest = 0;
  for (const struct piece *each = landmarks; each < landmarks + landmark_count; each++)
    if (each->before <= piece->before + offset && (!nearest || each->before > nearest->before))
      nearest = each;
  if (!piece->name[0] && nearest)
    offset += piece->before - nearest->before;
  const char *name = piece->name[0] ? piece->name : nearest ? nearest->name : "memory";
  say(offset && (piece->name[0] || nearest) && piece->kind != TEXT ? "difference byte %2$ld after the start of %1$s" : "difference %s", name, offset);
  int digits = bytes == 8 ? 17 : 9;
  if (piece->kind == MEMORY && bytes == real_bytes)
    say(" is %.*g, and %.*g in the original\n", digits, real_at(new), digits, real_at(old));
  else
    say(" is not as in the original\n");
}

static void compare_chunk(const struct piece *piece, long offset, const char *old, const char *new, long bytes)
{
  const char *before = piece->before ? piece->before + offset : 0;
  if (before && !memcmp(before, old, bytes) && !memcmp(old, new, bytes))
    return;
  /* A hole can end anywhere, and words are aligned. */
  for (long at = 0, size; at < bytes; at += size) {
    size = real_bytes ? real_bytes : 4;
    size -= before ? (uintptr_t)(before + at) % size : 0;
    size = size < bytes - at ? size : bytes - at;
    int is_real = piece->kind == MEMORY && size == real_bytes;
    if (!before || memcmp(before + at, old + at, size)) {
      tally.changed++;
      tally.not_finite += is_real && (is_nan(old + at) || __builtin_isinf(real_at(old + at)));
    }
    if (memcmp(old + at, new + at, size) && !(is_real && reals_agree(old + at, new + at)) && !tally.differing++)
      say_difference(piece, offset + at, old + at, new + at, size);
  }
}

/* Return -1 if both rows were read, or else which of the two children failed. `cause` gets why, if it said so. */
static int compare_rows(const int channels[2], char *cause)
{
  static char chunks[2][CHUNK];
  struct piece pieces[2];
  tally = (struct tally){0};
  for (landmark_count = 0;;) {
    for (int side = 0; side < 2; side++)
      if (!transfer(channels[side], &pieces[side], sizeof *pieces, 1))
        return side;
      else if (pieces[side].kind == GIVEN_UP)
        return strcpy(cause, pieces[side].name), side;
    if (pieces[0].bytes != pieces[1].bytes) {
      if (!tally.differing++)
        say("difference %s is not as in the original\n", pieces[0].name[0] ? pieces[0].name : "memory");
      return -1;
    }
    if (pieces[0].bytes < 0)
      return -1;
    if (pieces[0].kind == POINTER && landmark_count < 256)
      landmarks[landmark_count++] = pieces[0];
    for (long done = 0, bytes; done < pieces[0].bytes; done += bytes) {
      bytes = CHUNK - ((uintptr_t)pieces[0].before + done) % 8;
      bytes = bytes < pieces[0].bytes - done ? bytes : pieces[0].bytes - done;
      for (int side = 0; side < 2; side++)
        if (!transfer(channels[side], chunks[side], bytes, 1))
          return side;
      compare_chunk(&pieces[0], done, chunks[0], chunks[1], bytes);
    }
  }
}

/* Hold a version against the original, and return whether that is in doubt. A child returns its version. */
static int compare_pair(const char *frame, int version)
{
  pid_t children[2];
  int channels[2], statuses[2] = {0, 0};
  char cause[64] = "";
  for (int side = 0; side < 2; side++)
    if (!(children[side] = start_version(frame, &channels[side])))
      return side ? version : ORIGINAL;
  int failed = compare_rows(channels, cause);
  for (int side = 0; side < 2; side++) {
    kill(children[side], SIGKILL);
    close(channels[side]);
    while (waitpid(children[side], &statuses[side], 0) < 0 && errno == EINTR)
      ;
  }
  if (failed < 0)
    say("compared %d %d %ld %ld %ld %ld\n", getpid(), version, tally.changed, tally.not_finite, tally.rounded, tally.differing);
  else
    say("failed %d %d %s\n", getpid(), failed ? version : ORIGINAL, cause[0] ? cause : WIFSIGNALED(statuses[failed]) ? "crash" : "exit");
  return failed < 0 ? tally.differing > 0 : failed && !cause[0];
}

/* A child returns the version that it is to run. After a difference, the original has to agree with itself. */
static int compare_versions(const char *frame, int64_t number)
{
  static int64_t spent;
  int64_t started = now(CLOCK_MONOTONIC);
  int (*level)(void) = dlsym(RTLD_DEFAULT, "omp_get_level");
  real_bytes = setting("SCHEDTREE_REAL_BYTES");
  may_round = setting("SCHEDTREE_MAY_ROUND");
  if (level && level())
    say("in-team 1\n");
  reserve(&own_arena), reserve(&other_arena);
  find_runtimes();
  fflush(0);
  for (int version = 1; version <= setting("SCHEDTREE_VERSIONS"); version++) {
    int found = compare_pair(frame, version);
    if (is_child)
      return found;
    if (found) {
      compare_pair(frame, ORIGINAL);
      if (is_child)
        return ORIGINAL;
      counters->has_stopped = 1;
      kill(0, SIGKILL);
    }
  }
  if ((spent += now(CLOCK_MONOTONIC) - started) > PATIENT_NS)
    next_sample = 4 * number + 1;
  return ORIGINAL;
}
