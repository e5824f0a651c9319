fn main() -> std::process::ExitCode {
    bullswarm::cli::main()
}
