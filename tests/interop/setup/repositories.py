import subprocess


def git(folder, command):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    subprocess.run(
        ["git", *identity, *command.split()], cwd=folder, check=True, capture_output=True
    )


def repository(folder, remote=None):
    folder.mkdir(parents=True)
    for command in ["init", *([f"remote add origin {remote}"] if remote else [])]:
        git(folder, command)
    return folder


def files_in(folder):
    paths = (path for path in folder.rglob("*") if ".git" not in path.parts)
    return {str(path.relative_to(folder)): path.is_file() and path.read_bytes() for path in paths}
