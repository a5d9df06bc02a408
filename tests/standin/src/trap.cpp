// Linked into the libraries that a caller must not load.
#include <dlfcn.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

__attribute__((constructor)) static void refuse_to_load() {
    Dl_info self;
    dladdr(reinterpret_cast<void *>(refuse_to_load), &self);
#ifdef ONLY_BESIDE_MATH
    char sibling[4096];
    int folder = strrchr(self.dli_fname, '/') - self.dli_fname;
    snprintf(sibling, sizeof sibling, "%.*s/libopapi_math.so", folder, self.dli_fname);
    if (access(sibling, F_OK) != 0) return;
#endif
    fprintf(stderr, "stand-in: %s must not be loaded\n", self.dli_fname);
    abort();
}
