# All are optional extensions of the protocol. ork signs in only with the authorization code flow.
client:
  # No client credentials grant. For a machine's token, use `Headers`.
  - auth/client-credentials-basic
  - auth/client-credentials-jwt
  # No exchange of an identity provider's or a workload's token.
  - auth/enterprise-managed-authorization
  - auth/wif-jwt-bearer
  # Bearer tokens only: rmcp does not make DPoP proofs.
  - auth/dpop
  - auth/dpop-nonce
