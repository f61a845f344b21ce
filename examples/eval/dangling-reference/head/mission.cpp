#include <string>
#include <vector>

void execute(const std::string &command);

void run_last(std::vector<std::string> &commands)
{
    if (commands.empty()) {
        return;
    }
    const std::string &command = commands.back();
    commands.pop_back();
    execute(command);
}
