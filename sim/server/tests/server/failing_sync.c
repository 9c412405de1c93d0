/* Preloaded into a server under test: syncs fail once "syncs-fail" exists in its working folder. */
#include <errno.h>
#include <unistd.h>

int fdatasync(int file) {
    if (access("syncs-fail", F_OK) != 0) {
        return fsync(file);
    }
    errno = EIO;
    return -1;
}
