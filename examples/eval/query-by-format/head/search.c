#include <sqlite3.h>
#include <stdio.h>

/* `name` comes from the request's query string. */
sqlite3_stmt *find_pilot(sqlite3 *db, const char *name)
{
    sqlite3_stmt *query = NULL;
    char sql[256];
    snprintf(sql, sizeof sql, "SELECT id FROM pilots WHERE name LIKE '%%%s%%'", name);
    sqlite3_prepare_v2(db, sql, -1, &query, NULL);
    return query;
}
