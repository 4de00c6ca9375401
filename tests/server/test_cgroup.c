#include "server/system/cgroup.h"
#include "tests/server/files.h"

#include <criterion/criterion.h>

TestSuite(cgroup, .init = files_enter, .fini = files_leave);

Test(cgroup, the_lowest_limit_on_the_way_up_counts)
{
    files_write("self", "0::/a/b/c\n");
    files_write("fs/a/b/c/memory.max", "max\n");
    cr_assert_eq(cgroup_memory_limit("self", "fs"), UINT64_MAX);
    files_write("fs/a/b/memory.max", "9000\n");
    files_write("fs/a/memory.max", "7000\n");
    files_write("fs/other/memory.max", "1\n");
    cr_assert_eq(cgroup_memory_limit("self", "fs"), 7000);
    files_write("fs/a/b/c/memory.high", "6000\n");
    cr_assert_eq(cgroup_memory_limit("self", "fs"), 6000);
}

Test(cgroup, a_container_sees_its_group_at_the_top)
{
    files_write("self", "5:cpu:/elsewhere\n4:blkio,memory:/docker/1234\n");
    files_write("fs/memory/memory.limit_in_bytes", "5368709120\n");
    files_write("fs/memory/elsewhere/memory.limit_in_bytes", "1\n");
    cr_assert_eq(cgroup_memory_limit("self", "fs"), UINT64_C(5368709120));
    files_write("self", "0::/\n");
    files_write("fs/memory.max", "4096\n");
    cr_assert_eq(cgroup_memory_limit("self", "fs"), 4096);
}

Test(cgroup, what_cannot_be_read_is_no_limit)
{
    cr_assert_eq(cgroup_memory_limit("absent", "fs"), UINT64_MAX);
    files_write("self", "\nrubbish\n1:memory\n0::\n");
    cr_assert_eq(cgroup_memory_limit("self", "fs"), UINT64_MAX);
}
