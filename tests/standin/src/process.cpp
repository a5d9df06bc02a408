#include "process.h"

#include <pthread.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <ctime>

namespace standin {
namespace {

using Pairs = std::map<std::string, std::string>;

pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
thread_local std::string pending_error, returned_error;

Pairs read_pairs(const std::string &path) {
    Pairs pairs;
    FILE *file = fopen(path.c_str(), "r");
    if (!file) return pairs;
    char *buffer = nullptr;
    size_t capacity = 0;
    while (getline(&buffer, &capacity, file) > 0) {
        std::string line = buffer;
        if (line.back() == '\n') line.pop_back();
        // A value cannot hold a line end, so the writer puts a record separator in its place.
        for (char &c : line)
            if (c == '\x1e') c = '\n';
        size_t equals = line.find('=');
        if (equals != line.npos) pairs[line.substr(0, equals)] = line.substr(equals + 1);
    }
    free(buffer);
    fclose(file);
    return pairs;
}

void write_counts(FILE *file, const char *name, const std::map<std::string, int64_t> &counts) {
    fprintf(file, "\"%s\": {", name);
    const char *comma = "";
    for (auto &[api, count] : counts) {
        fprintf(file, "%s\"%s\": %ld", comma, api.c_str(), count);
        comma = ", ";
    }
    fputs("},\n", file);
}

}  // namespace

// Shared state is never destructed, because callers may still use it from their own exit handlers.
Ledger &ledger = *new Ledger;

std::string home() {
    const char *path = getenv("ASCEND_HOME_PATH");
    return path ? path : "";
}

std::string read_key(const std::string &path, const std::string &key) { return read_pairs(path)[key]; }

const std::string &setting(const std::string &key) {
    static Pairs &settings = *new Pairs(read_pairs(home() + "/standin.conf"));
    return settings[key];
}

bool enabled(const std::string &key) { return setting(key) == "1"; }

std::vector<std::string> split(const std::string &commas) {
    std::vector<std::string> parts(1);
    for (char c : commas) {
        if (c == ',')
            parts.emplace_back();
        else
            parts.back() += c;
    }
    return parts;
}

Entry::Entry() {
    pthread_mutex_lock(&lock);
    static const bool chatter = enabled("chatter");
    if (!chatter) return;
    for (FILE *stream : {stdout, stderr}) {
        fputs("[INFO] stand-in \xff\xfe\xc3 chatter\n{\"unfinished\": ", stream);
        fflush(stream);
    }
}

Entry::~Entry() { pthread_mutex_unlock(&lock); }

Status fail(Status status, const std::string &text) {
    const std::string &extra = setting("error_text");
    pending_error += "stand-in: " + text + (extra.empty() ? "" : " " + extra) + "\n";
    return status;
}

void violation(const std::string &text) {
    if (ledger.violations.size() < 100) ledger.violations.push_back(text);
}

Status misuse(Status status, const std::string &text) {
    violation(text);
    return fail(status, text);
}

const char *take_error_text() {
    returned_error.swap(pending_error);
    pending_error.clear();
    return returned_error.empty() ? nullptr : returned_error.c_str();
}

void *new_handle() {
    static uintptr_t next = 0x110000000000;
    return reinterpret_cast<void *>(next += 16);
}

void write_ledger() {
    timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    char name[64];
    snprintf(name, sizeof name, "/ledger/%012ld%09ld-%d", now.tv_sec, now.tv_nsec, getpid());
    std::string path = home() + name;
    FILE *file = fopen(path.c_str(), "w");
    if (!file) return perror("stand-in: cannot write the ledger");

    fprintf(file, "{\"pid\": %d,\n", getpid());
#define NUMBER(field) fprintf(file, "\"" #field "\": %ld,\n", ledger.field)
    NUMBER(device), NUMBER(physical_device);
    NUMBER(live_allocations), NUMBER(peak_allocations), NUMBER(live_bytes), NUMBER(peak_bytes);
    NUMBER(live_tensors), NUMBER(live_int_arrays), NUMBER(live_executors), NUMBER(live_streams);
    NUMBER(cache_hits), NUMBER(zero_workspaces);
#undef NUMBER
    bool deterministic = ledger.deterministic_process && ledger.deterministic_context;
    fprintf(file, "\"deterministic\": %s,\n", deterministic ? "true" : "false");
    write_counts(file, "stage1", ledger.stage1);
    write_counts(file, "stage2", ledger.stage2);
    fputs("\"violations\": [", file);
    for (size_t i = 0; i < ledger.violations.size(); ++i)
        fprintf(file, "%s\"%s\"", i ? ", " : "", ledger.violations[i].c_str());
    fputs("]}\n", file);
    fclose(file);
    rename(path.c_str(), (path + ".json").c_str());  // A reader never sees half an entry.
}

}  // namespace standin
