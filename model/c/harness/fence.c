/* The library that is preloaded into the shell of a project's commands. It has the kernel refuse them any write
   below SCHEDTREE_FENCED, the user's own folder, by whatever path they come there. TMPDIR stays open.

   Landlock can only allow, so everything beside that folder and beside its parents is allowed.
   The numbers are those of linux/landlock.h, which older systems lack. */
#define _GNU_SOURCE
#include <dirent.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { CREATE_RULESET = 444, ADD_RULE, RESTRICT_SELF, ASK_VERSION = 1, PATH_BENEATH = 1 };
enum { WRITE_FILE = 1 << 1, CHANGE_FOLDER = 0x3ff << 4, TRUNCATE = 1 << 14 };

static void allow(int rules, uint64_t rights, int folder, const char *name)
{
  struct __attribute__((packed)) { uint64_t rights; int32_t file; } rule = {rights, openat(folder, name, O_PATH | O_NOFOLLOW)};
  struct stat status;
  if (!fstat(rule.file, &status)) {
    rule.rights &= S_ISDIR(status.st_mode) ? rights : WRITE_FILE | TRUNCATE;
    syscall(ADD_RULE, rules, PATH_BENEATH, &rule, 0);
  }
  close(rule.file);
}

__attribute__((constructor)) static void fence(void)
{
  /* The first version forbids moving a file to another folder, which builds do. */
  long version = syscall(CREATE_RULESET, 0, 0, ASK_VERSION);
  if (!getenv("SCHEDTREE_FENCED") || version < 2)
    return;
  char *path = strdup(getenv("SCHEDTREE_FENCED"));
  uint64_t rights = WRITE_FILE | CHANGE_FOLDER | (version > 2 ? TRUNCATE : 0);
  int rules = syscall(CREATE_RULESET, &rights, sizeof rights, 0);
  allow(rules, rights, AT_FDCWD, getenv("TMPDIR"));
  for (char *slash; (slash = strrchr(path, '/'));) {
    *slash = 0;
    DIR *parent = opendir(*path ? path : "/");
    for (struct dirent *entry; parent && (entry = readdir(parent));)
      if (strcmp(entry->d_name, slash + 1) && strcmp(entry->d_name, ".") && strcmp(entry->d_name, ".."))
        allow(rules, rights, dirfd(parent), entry->d_name);
    if (parent)
      closedir(parent);
  }
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  syscall(RESTRICT_SELF, rules, 0);
  close(rules);
  unsetenv("SCHEDTREE_FENCED");
}
