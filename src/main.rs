fn main() -> std::process::ExitCode {
    cargo_mutate::multicall::dispatch_multicall();
    cargo_mutate::commands::main()
}
