"""The names of files that usually hold credentials."""

from fnmatch import fnmatchcase
from pathlib import PurePath

_PATTERNS = """
    .env .env.* .env-* .env_* *.env .envrc .dev.vars .flaskenv
    !*.example !*.sample !*.template !*.dist
    *.pem *.key *.p8 *.p12 *.pfx *.ppk *.jks *.keystore *.kdbx *.keytab *.ovpn
    id_rsa* id_dsa* id_ecdsa* id_ed25519* !*.pub
    .netrc _netrc .npmrc .yarnrc.yml .pypirc .pgpass .my.cnf .htpasswd .git-credentials .s3cfg .boto
    .dockercfg .vault-token .databrickscfg kubeconfig *.kubeconfig wp-config.php .*_history
    *.tfvars *.tfvars.json *.tfstate *.tfstate.* auth.json token.json
    client_secret*.json service?account*.json serviceaccount*.json
"""
_FOLDERS = ".git .ssh .gnupg .aws .azure .kube .docker .dbt .config/gcloud .config/gh"
# These are also the names of source files, such as secrets.py, so the ending decides.
_WORDS = ("secret", "secrets", "credentials", "passwords")
_ENDINGS = (".json", ".yaml", ".yml", ".toml", ".ini", ".txt", ".csv", ".xml", ".properties")

_NAMES = (  # the last that matches decides, and one that starts with ! clears a name
    *_PATTERNS.split(),
    *(f"{start}{w}{end}" for start in ("", "*[._-]") for w in _WORDS for end in _ENDINGS),
)


def holds_credentials(path: PurePath) -> bool:
    name, whole = path.name.casefold(), f"/{path.as_posix().casefold()}/"
    last = next((each for each in reversed(_NAMES) if fnmatchcase(name, each.lstrip("!"))), "!")
    return (
        not last.startswith("!")
        or name.lstrip(".") in _WORDS
        or any(f"/{folder}/" in whole for folder in (*_FOLDERS.split(), "secrets", ".secrets"))
    )
